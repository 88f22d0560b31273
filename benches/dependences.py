"""Times the dependences of the 30 kernels in Python, with the same code under `import hedra` and `import islpy`.

python benches/dependences.py               both side by side, and whether their answers are equal
python benches/dependences.py hedra         one of them
python benches/dependences.py --export      writes dependences.json anew from benches/kernels, with `hedra cc`
"""

import argparse
import importlib
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from types import ModuleType

HERE = Path(__file__).parent
NESTS = HERE / "dependences.json"
REPEATS = 5

# The domain, the schedule, the reads and the writes, in isl's notation.
Nest = dict[str, str]


def dependences(isl: ModuleType, nest: Nest) -> list[object]:
    """From the text on: the pairs that must keep their order, and the flow of values."""
    domain = isl.UnionSet(nest["domain"])
    schedule = isl.UnionMap(nest["schedule"])
    reads = isl.UnionMap(nest["reads"]).intersect_domain(domain)
    writes = isl.UnionMap(nest["writes"]).intersect_domain(domain)
    before = schedule.lex_lt_union_map(schedule)
    pairs = [(writes, reads), (reads, writes), (writes, writes)]
    ordered = [first.apply_range(second.reverse()).intersect(before).coalesce() for first, second in pairs]
    flow = isl.UnionAccessInfo.from_sink(reads).set_must_source(writes).set_schedule_map(schedule).compute_flow()
    return [*ordered, flow.get_must_dependence()]


def timed(isl: ModuleType, nests: list[Nest]) -> tuple[float, list[object]]:
    start = time.perf_counter()
    answers = [answer for nest in nests for answer in dependences(isl, nest)]
    return time.perf_counter() - start, answers


def measure(names: list[str]) -> None:
    libraries = [importlib.import_module(name) for name in names]
    rows = []
    print(f"{'ms':16}" + "".join(f"{name:>10}" for name in names))
    for kernel, nests in json.loads(NESTS.read_text()).items():
        rounds = [[timed(isl, nests) for isl in libraries] for _ in range(REPEATS)]
        judge = libraries[-1]
        answers = [[judge.UnionMap(str(answer)) for answer in own[1]] for own in rounds[0]]
        if answers[0] != answers[-1]:
            raise SystemExit(f"{kernel}: the answers differ")
        rows.append([min(own[at][0] for own in rounds) for at in range(len(names))])
        print(f"{kernel:16}" + "".join(f"{1000 * seconds:10.2f}" for seconds in rows[-1]))
    totals = [sum(column) for column in zip(*rows, strict=True)]
    print(f"{'all':16}" + "".join(f"{1000 * seconds:10.2f}" for seconds in totals))
    if len(names) > 1:
        mean = statistics.geometric_mean(row[-1] / row[0] for row in rows)
        print(f"{names[0]} is {totals[-1] / totals[0]:.1f}x as fast in all, and {mean:.1f}x in the geometric mean.")


def export() -> None:
    from hedra import Scop

    kernels: dict[str, list[Nest]] = {}
    for source in sorted((HERE / "kernels").glob("*.c")):
        with tempfile.TemporaryDirectory() as folder:
            command = ["hedra", "cc", "-O2", "-g", "-c", "-o", "/dev/null", f"-hedra-export-jscop={folder}"]
            subprocess.run([*command, str(source)], check=True)
            scops = [Scop.load(path) for path in sorted(Path(folder).rglob("*.jscop"))]
        own = [scop for scop in scops if json.loads(scop.to_json())["function"] not in ("main", "run")]
        kernels[source.stem] = [
            {"domain": str(scop.domain)}
            | {key: str(getattr(scop, key).gist_domain(scop.domain)) for key in ("schedule", "reads", "writes")}
            for scop in own
        ]
    NESTS.write_text(json.dumps(kernels, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("libraries", nargs="*", default=["hedra", "islpy"])
    parser.add_argument("--export", action="store_true")
    arguments = parser.parse_args()
    if arguments.export:
        export()
    else:
        measure(arguments.libraries)
