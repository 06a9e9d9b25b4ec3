"""Changes each threshold and guard of the verdict rules in turn, and lists any that no test sees.

python benchmarks/mutate_rules.py
"""

import ast
import copy
import io
import sys
from contextlib import redirect_stdout
from multiprocessing import Pool
from pathlib import Path

import pytest

from interaudit.verdicts import rules, thresholds

TESTS = Path(__file__).parent.parent / "tests/verdicts/test_rules.py"
NEIGHBORS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}


def changes(node):
    """What could stand in a node's place."""
    if isinstance(node, ast.BoolOp | ast.Tuple):
        part = "values" if isinstance(node, ast.BoolOp) else "elts"
        for left_out in range(len(parts := getattr(node, part))):
            rest = parts[:left_out] + parts[left_out + 1 :]
            if part == "elts":
                yield ast.Tuple(rest, node.ctx)
            else:
                yield ast.BoolOp(node.op, rest) if len(rest) > 1 else rest[0]
    elif isinstance(node, ast.If | ast.IfExp):
        for answer in (True, False):
            yield type(node)(ast.Constant(answer), node.body, node.orelse)
    elif isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in NEIGHBORS:
        if not isinstance(node.comparators[0], ast.BinOp):  # no test can hit a rounded product
            yield ast.Compare(node.left, [NEIGHBORS[type(node.ops[0])]()], node.comparators)
    elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("min", "max"):
        yield from node.args


def mutants(module):
    """Each one's description and source."""
    tree = ast.parse(Path(module.__file__).read_text(encoding="utf-8"))
    asserted = {
        id(own) for node in ast.walk(tree) if isinstance(node, ast.Assert) for own in ast.walk(node)
    }
    typed = {id(node.slice) for node in ast.walk(tree) if isinstance(node, ast.Subscript)}
    for node in ast.walk(tree):
        others = changes(node)
        if module is thresholds and isinstance(getattr(node, "value", None), float):
            others = (ast.Constant(node.value * factor) for factor in (0.95, 1.05))
        for other in others if id(node) not in asserted | typed else ():
            before, after = (ast.unparse(own).splitlines()[0] for own in (node, other))
            changed = copy.deepcopy(tree, {id(node): other})
            yield f"line {node.lineno}: {before}  ->  {after}", ast.unparse(changed)


def is_noticed(job):
    name, source = job
    exec(source, vars(sys.modules[name]))
    with redirect_stdout(io.StringIO()):
        return pytest.main(["-qx", "-p", "no:cacheprovider", str(TESTS)]) != 0


def main():
    found = [(own.__name__, *mutant) for own in (thresholds, rules) for mutant in mutants(own)]
    jobs = [(rules.__name__, ""), *((name, source) for name, _, source in found)]
    with Pool(maxtasksperchild=1) as pool:
        fails_unchanged, *noticed = pool.map(is_noticed, jobs, 1)
    if fails_unchanged:
        sys.exit("The tests fail without any change.")
    for (name, description, _), seen in zip(found, noticed, strict=True):
        if not seen:
            print(f"{name}, {description}")
    print(f"The tests notice {sum(noticed)} of {len(found)} changes.")
    sys.exit(not all(noticed))


if __name__ == "__main__":
    main()
