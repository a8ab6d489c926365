"""The rules of the package's structure that import-linter cannot state. `make lint` runs this."""

import ast
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp

PACKAGE = "spark_quality"
DOORS_TO_THE_JVM = {"_jvm", "_jdf", "_jc", "_jsc", "_jsparkSession", "_gateway", "_sc", "sparkContext", "rdd"}


def circles(imports):
    """`imports` maps each module to those that it imports, inside functions too."""
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        yield "These modules import each other in a circle: " + " -> ".join(reversed(error.args[1]))


def jvm_calls(file, code):
    for node in ast.walk(ast.parse(code)):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [getattr(node, "module", "")]
        if getattr(node, "attr", None) in DOORS_TO_THE_JVM or any(str(name).startswith("py4j") for name in names):
            yield f"{file}:{node.lineno}: only {PACKAGE}/spark/ may touch the JVM"


def main():
    graph = grimp.build_graph(PACKAGE, exclude_type_checking_imports=True, cache_dir=None)
    faults = list(circles({module: graph.find_modules_directly_imported_by(module) for module in graph.modules}))
    for file in sorted(Path(PACKAGE).rglob("*.py")):
        if file.parts[1] != "spark":
            faults += jvm_calls(file, file.read_text())
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
