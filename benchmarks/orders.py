"""The made-up rows of the benchmarks, and their rules as plain SQL for the contestants that are not the gate."""

import gc
import statistics
import time

# Of each 200 rows, `bad` are dropped, `bad` are flagged and twice as many are quarantined.
CYCLE = 200


def rows(spark, count, bad=1):
    def faulty(quarter):
        return f"id % {CYCLE} BETWEEN {50 * quarter} AND {50 * quarter + bad - 1}"

    columns = {
        "order_id": "id",
        "customer_id": f"IF({faulty(0)}, NULL, pmod(xxhash64(id, 1), 500000) + 1)",
        "email": f"concat('user', pmod(xxhash64(id, 2), 500000), IF({faulty(1)}, ' at ', '@'), 'example.com')",
        "sku": f"concat(IF({faulty(2)}, 'abc', 'ABC'), '-', pmod(xxhash64(id, 3), 100000))",
        "name": "concat('Customer ', hex(pmod(xxhash64(id, 4), 10000000)))",
        "status": "array('pending', 'paid', 'shipped', 'returned')[pmod(hash(id, 5), 4)]",
        "country": "array('US', 'DE', 'FR', 'GB', 'JP')[pmod(hash(id, 6), 5)]",
        "currency": "array('USD', 'EUR', 'GBP', 'JPY')[pmod(hash(id, 7), 4)]",
        "quantity": "pmod(hash(id, 8), 20) + 1",
        "amount": f"CAST(IF({faulty(3)}, -1, pmod(hash(id, 9), 1000000) / 100 + 1) AS DECIMAL(12, 2))",
        "discount": "pmod(hash(id, 10), 50) / 100",
        "weight": "pmod(hash(id, 11), 1000000) / 1000 + 0.001",
        "is_gift": "pmod(hash(id, 12), 10) = 0",
        "order_date": "date_add(DATE '2025-01-01', pmod(hash(id, 13), 365))",
        "ship_date": "date_add(DATE '2025-01-01', pmod(hash(id, 13), 365) + pmod(hash(id, 14), 7))",
        "created_at": "timestamp_seconds(1735689600 + pmod(hash(id, 15), 31536000))",
    }
    return spark.range(count).selectExpr(*(f"{value} AS {name}" for name, value in columns.items()))


# The rules of orders.yml, by action.
CONDITIONS = {
    "stop": ["order_id IS NOT NULL"],
    "drop": ["customer_id IS NOT NULL"],
    "warn": ["is_gift IS NOT NULL", "discount BETWEEN 0 AND 0.5"],
    "flag": [
        r"email RLIKE '^[\\w.+-]+@[\\w-]+\\.[a-z]{2,}$'",
        "country IN ('US', 'DE', 'FR', 'GB', 'JP')",
        "ship_date >= order_date",
    ],
    "quarantine": [
        *(f"{name} IS NOT NULL" for name in ("amount", "order_date", "created_at")),
        "trim(name) != ''",
        r"sku RLIKE '^[A-Z]{3}-\\d+$'",
        "status IN ('pending', 'paid', 'shipped', 'returned')",
        "currency IN ('USD', 'EUR', 'GBP', 'JPY')",
        "coalesce(customer_id >= 1, true)",
        "quantity BETWEEN 1 AND 100",
        "amount > 0 AND amount <= 1000000",
        "weight > 0",
        "order_date >= DATE '2020-01-01'",
        "quantity * amount < 1000000",
    ],
}


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def medians(contestants, rounds, warm_up):
    """Median seconds by name. The contestants take turns, so that noise hits them all."""
    seconds = {name: [] for name in contestants}
    for number in range(-warm_up, rounds):
        for name, action in contestants.items():
            seconds[name].append(timed(action))
        label = "warm-up" if number < 0 else f"round {number + 1}"
        print(f"  {label:8}", "   ".join(f"{name} {own[-1]:.2f} s" for name, own in seconds.items()), flush=True)
    return {name: statistics.median(own[warm_up:]) for name, own in seconds.items()}


def heap_after_gc(spark):
    """Python lets go of JVM objects, and Spark's cleaner of blocks, only after a collection of their own."""
    for _ in range(3):
        gc.collect()
        time.sleep(1)
        spark._jvm.System.gc()
    runtime = spark._jvm.Runtime.getRuntime()
    return (runtime.totalMemory() - runtime.freeMemory()) / 2**20
