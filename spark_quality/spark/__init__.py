"""Sessions, what this Spark can do, and its errors. No other package touches the JVM."""
