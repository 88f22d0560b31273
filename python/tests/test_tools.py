import json
import runpy
import signal
import threading
import time
from pathlib import Path

import pytest

import hedra
from hedra import AstBuild, CacheModel, Schedule, ScheduleConstraints, Scop, Set, UnionAccessInfo, UnionMap, UnionSet

ROOT = Path(__file__).parents[2]
# Its points take hours to list.
ENDLESS = Set("{ [i, j] : 0 <= i, j < 10^6 }")


def product(order="i, j, k"):
    def access(kind, element):
        return {"kind": kind, "relation": f"{{ S[i, j, k] -> {element} }}"}

    accesses = [access("read", own) for own in ("A[i, k]", "B[k, j]", "C[i, j]")] + [access("write", "C[i, j]")]
    domain, schedule = "[n] -> { S[i, j, k] : 0 <= i, j, k < n }", f"{{ S[i, j, k] -> [{order}] }}"
    statements = [{"name": "S", "domain": domain, "schedule": schedule, "accesses": accesses}]
    arrays = [{"name": name, "sizes": ["n", "n"], "type": "float"} for name in "ABC"]
    return Scop(json.dumps({"context": "[n] -> { : }", "arrays": arrays, "statements": statements}))


def test_a_stencil_goes_from_accesses_to_tiled_code():
    domain = UnionSet("[T, N] -> { S[t, i] : 0 <= t < T and 0 < i < N }")
    reads = UnionMap("{ S[t, i] -> A[t, j] : i - 1 <= j <= i + 1 }").intersect_domain(domain)
    writes = UnionMap("{ S[t, i] -> A[t + 1, i] }").intersect_domain(domain)
    original = Schedule.from_domain(domain).insert_partial_schedule(UnionMap("{ S[t, i] -> [t, i] }"))
    flow = UnionAccessInfo.from_sink(reads).set_must_source(writes).set_schedule(original).compute_flow()
    pairs = flow.get_must_dependence()
    assert pairs.deltas().project_out_all_params() == UnionSet("{ S[1, -1:1] }")
    assert reads.compute_flow(writes, UnionMap("{ }"), original.get_map())[0] == pairs

    constraints = ScheduleConstraints.on_domain(domain).set_validity(pairs).set_proximity(pairs)
    band = constraints.compute_schedule().get_root().child(0)
    assert (band.get_type(), band.band_n_member()) == (hedra.schedule_node_type.band, 2) and band.band_get_permutable()
    tiled = band.band_tile([32, 32]).get_schedule()
    assert pairs <= tiled.get_map().lex_lt_union_map(tiled.get_map())
    assert AstBuild().node_from_schedule(tiled).to_C_str().count("for (") == 4
    assert Schedule(str(tiled)).get_map() == tiled.get_map()


def test_options_of_code_generation_are_checked():
    schedule = UnionMap("{ S[i] -> [i] : 0 <= i < 2 }")
    unrolled = AstBuild().set_options(UnionMap("{ [i] -> unroll[0] }")).node_from_schedule_map(schedule)
    assert "for" not in str(unrolled) and "S(1);" in str(unrolled)
    with pytest.raises(hedra.Error, match="unrol"):
        AstBuild().set_options(UnionMap("{ [i] -> unrol[0] }")).node_from_schedule_map(schedule)


def test_a_scop_is_transformed_checked_and_saved(tmp_path):
    nest = product()
    assert nest.dependences() == UnionMap("[n] -> { S[i, j, k] -> S[i, j, l] : 0 <= i, j < n and 0 <= k < l < n }")
    assert nest.writes.range() == UnionSet("[n] -> { C[i, j] : 0 <= i, j < n }")
    nest.transform("interchange j k").save(tmp_path / "p.jscop")
    order = Scop.load(tmp_path / "p.jscop").schedule
    expected = product("i, k, j").schedule
    assert order.lex_lt_union_map(order) == expected.lex_lt_union_map(expected)
    with pytest.raises(hedra.IllegalError, match="`reverse k`"):
        nest.transform("reverse k")
    with pytest.raises(hedra.IllegalError):
        nest.check(product("i, j, -k"))
    with pytest.raises(FileNotFoundError, match="none.jscop"):
        Scop.load(tmp_path / "none.jscop")


def test_the_cache_model_counts_and_remembers():
    model = CacheModel(512, ways=8)
    small = model.predict(product(), n=32)
    assert (small.accesses, small.misses, small.exact, small.arrays["B"].cold) == (4 * 32**3, 3 * 64, True, 64)
    large = model.predict(product(), n=1024)
    assert round(100 * large.miss_rate, 2) == 25.03 and large.bounds[0] <= large.misses <= large.bounds[1]
    assert (large.computed_nests, model.predict(product(), n=1024).computed_nests) == (1, 0)
    with pytest.raises(hedra.Error, match="no value for n"):
        model.predict(product())


def test_a_budget_ends_a_long_call():
    hedra.set_budget(1_000_000)
    try:
        with pytest.raises(hedra.OutOfBudget):
            ENDLESS.points()
    finally:
        hedra.set_budget(None)


def test_another_thread_runs_during_a_long_call_and_can_interrupt_it():
    def interrupt():
        time.sleep(0.1)
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        ENDLESS.points()
    signal.signal(signal.SIGINT, previous)
    assert int(ENDLESS.card()) == 10**12


def test_the_example_finds_each_elements_box():
    found = runpy.run_path(str(ROOT / "python/examples/placement.py"))
    assert found["box"].get_size() == [8, 4]
    assert found["sends_y"] == hedra.Map("{ PE[c = 0:3, r = 0:3] -> y[i] : 8r <= i < 8r + 8 }")
