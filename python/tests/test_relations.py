import math
import pickle
import xml.etree.ElementTree as xml

import pytest

import hedra
from hedra import Map, Set, UnionMap, UnionSet, dim_type

NAMES = {
    "Set": Set,
    "Map": Map,
    "UnionSet": UnionSet,
    "UnionMap": UnionMap,
    "d": dim_type,
    "triangle": Set("[n] -> { S[i, j] : 0 <= j <= i < n }"),
    "even": Set("{ [i] : 0 <= i <= 8 and i mod 2 = 0 }"),
    "low": Set("{ [i] : 0 <= i <= 3 }"),
    "both": UnionSet("{ A[i] : 0 <= i < 3; B[i, i] : 0 <= i < 2 }"),
    "step": Map("{ [i] -> [i + 1] : 0 <= i < 4 }"),
    "nested": Map("{ [A[i] -> B[j]] -> [C[i + j] -> D[2j]] : 0 <= i, j < 2 }"),
    "reads": UnionMap("{ A[i] -> X[i]; A[i] -> X[i + 1]; B[i, j] -> Y[j] }"),
}

# islpy gives the same answers, as far as it takes the questions.
CASES = {
    "even | low": "Set('{ [i] : 0 <= i <= 4; [6]; [8] }')",
    "even & low": "Set('{ [0]; [2] }')",
    "even - low": "Set('{ [4]; [6]; [8] }')",
    "low.complement()": "Set('{ [i] : i < 0 or i > 3 }')",
    "even.gist(Set('{ [i] : 0 <= i <= 8 }'))": "Set('{ [i] : i mod 2 = 0 }')",
    "even.affine_hull()": "Set('{ [i] : i mod 2 = 0 }')",
    "[low <= low, low < low, even >= low, (even | low) > low, even != low]": "[True, False, False, True, True]",
    "low.union(both)": "UnionSet('{ [0:3]; A[0:2]; B[0, 0]; B[1, 1] }')",
    "low.apply(step)": "Set('{ [1:4] }')",
    "both.apply(reads)": "UnionSet('{ X[0:3]; Y[0:1] }')",
    "both.lexmax()": "UnionSet('{ A[2]; B[1, 1] }')",
    "both.extract_set(Set('{ A[i] }').get_space())": "Set('{ A[0:2] }')",
    "low.product(low).unwrap()": "Map('{ [0:3] -> [0:3] }')",
    "low.flat_product(low)": "Set('{ [0:3, 0:3] }')",
    "low.lex_lt_set(low)": "Map('{ [i] -> [j] : 0 <= i < j <= 3 }')",
    "triangle.params()": "Set('[n] -> { : n > 0 }')",
    "triangle.lexmax()": "Set('[n] -> { S[n - 1, n - 1] : n > 0 }')",
    "triangle.project_out(d.set, 0, 1)": "Set('[n] -> { [j] : 0 <= j < n }')",
    "triangle.eliminate(d.set, 0, 1)": "Set('[n] -> { S[i, j] : 0 <= j < n }')",
    "triangle.fix_val(d.param, 0, 2).project_out_all_params()": "Set('{ S[0, 0]; S[1, 0:1] }')",
    "triangle.move_dims(d.param, 1, d.set, 0, 1)": "Set('[n, i] -> { [j] : 0 <= j <= i < n }')",
    "triangle.insert_dims(d.set, 1, 1)": "Set('[n] -> { [i, k, j] : 0 <= j <= i < n }')",
    "triangle.equate(d.set, 0, d.set, 1)": "Set('[n] -> { S[i, i] : 0 <= i < n }')",
    "triangle.set_tuple_name('T').lower_bound_val(d.set, 1, 5)": "Set('[n] -> { T[i, j] : 5 <= j <= i < n }')",
    "[triangle.get_var_names(d.set), triangle.dim(d.param), triangle.get_tuple_name()]": "[['i', 'j'], 1, 'S']",
    "[even.count_val().to_python(), even.dim_max_val(0).to_python()]": "[5, 8]",
    "[low.is_box(), triangle.is_box(), triangle.lexmin().is_singleton()]": "[True, False, True]",
    "triangle.dim_max(1).as_map().range().params()": "Set('[n] -> { : n > 0 }')",
    "step.reverse().apply_range(step)": "Map('{ [i] -> [i] : 1 <= i <= 4 }')",
    "step.deltas()": "Set('{ [1] }')",
    "step.fixed_power_val(3)": "Map('{ [i] -> [i + 3] : 0 <= i < 2 }')",
    "step.transitive_closure()": "(Map('{ [i] -> [j] : 0 <= i < j <= 4 }'), True)",
    "step.lex_lt_map(step)": "Map('{ [i] -> [j] : 0 <= i < j < 4 }')",
    "[step.is_bijective(), step.is_identity(), reads.is_single_valued()]": "[True, False, False]",
    "Map.lex_le(low.get_space())": "Map('{ [i] -> [j] : i <= j }')",
    "Map.identity(step.get_space())": "Map('{ [i] -> [i] }')",
    "Map.from_range(low)": "Map('{ [] -> [0:3] }')",
    "nested.factor_range()": "Map('{ B[j] -> D[2j] : 0 <= j < 2 }')",
    "nested.domain_factor_domain().range_factor_domain()": "Map('{ A[i] -> C[k] : 0 <= i, k - i < 2 }')",
    "nested.range_reverse().flatten()": "Map('{ [i, j] -> [2j, i + j] : 0 <= i, j < 2 }')",
    "nested.zip().domain().unwrap()": "Map('{ A[i] -> C[k] : 0 <= i, k - i < 2 }')",
    "reads.union(nested).factor_domain()": "UnionMap('{ A[i] -> C[k] : 0 <= i, k - i < 2 }')",
    "reads.intersect_domain(both).subtract_range(UnionSet('{ X[i] }')).range()": "UnionSet('{ Y[0:1] }')",
}


@pytest.mark.parametrize("question", CASES)
def test_answers(question):
    found, expected = eval(question, NAMES), eval(CASES[question], NAMES)
    assert type(found) is type(expected) and found == expected


def test_counts_are_functions():
    count = NAMES["triangle"].card()
    assert count == hedra.PwQPolynomial("[n] -> { 1/2 * n^2 + 1/2 * n : n > 0 }")
    assert count.eval_with_dict({"n": 10**30}) == 10**30 * (10**30 + 1) // 2
    assert int(NAMES["both"].card()) == 5 and int(Set("{ [i] : 0 < i < 0 }").card()) == 0
    assert Map("{ [i] -> [j] : 0 <= j < 2i }").card().eval(Set("{ [7] }").sample_point()) == 14
    assert Set("{ [i] : i > 0 }").card().eval_with_dict({}) == math.inf
    with pytest.raises(hedra.Error, match="no value for n"):
        int(count)


def test_points_are_listed():
    assert sorted(point.coordinates for point in NAMES["even"].points()) == [[0], [2], [4], [6], [8]]
    assert (NAMES["low"] - NAMES["low"]).sample_point().is_void()


def test_a_box_of_a_fixed_size_follows_the_input():
    box = Map("[n] -> { [t] -> A[i, j] : 3t <= 2i <= 3t + 5 and n <= j < n + 2 }").get_range_simple_fixed_box_hull()
    assert (box.get_size(), box.get_offset()) == ([3, 2], Map("[n] -> { [t] -> A[ceil(3t/2), n] }"))
    assert not NAMES["triangle"].get_simple_fixed_box_hull().is_valid()


def test_equal_objects_hash_alike_and_survive_pickling():
    assert len({Set("{ [0:3] }"), Set("{ [0:1]; [2:3] }"), UnionSet("{ [0:3]; A[i] : 1 = 0 }")}) == 1
    for name in ["triangle", "both", "nested", "reads"]:
        assert pickle.loads(pickle.dumps(NAMES[name])) == NAMES[name] == eval(repr(NAMES[name]), NAMES)


def test_small_objects_draw_themselves():
    def shapes(own, tag):
        return len(xml.fromstring(own._repr_svg_()).findall(f"{{*}}{tag}"))

    assert shapes(NAMES["triangle"].fix_val(dim_type.param, 0, 4), "circle") == 10
    assert shapes(NAMES["even"], "circle") == 5
    assert shapes(Map("{ [i, j] -> [i + 1, j] : 0 <= i, j < 2 }"), "line") == 4
    assert NAMES["triangle"]._repr_svg_() is None


@pytest.mark.parametrize(
    ("question", "kind", "words"),
    [
        ("Set('{ [i] :\\n i < }')", hedra.ParseError, "line 2, column 6"),
        ("Set('{ A[i]; B[i] }')", hedra.ParseError, "expected the space A"),
        ("Set('{ [i] : ' + '(' * 100000)", hedra.ParseError, "nest"),
        ("Set(3)", TypeError, "int"),
        ("low & triangle", hedra.Error, "expected the space"),
        ("low | step", hedra.Error, "expected a set, found a map"),
        ("low.apply(low)", TypeError, "Set"),
        ("low.project_out(d.set, 1, 1)", hedra.Error, "below 1"),
        ("low.dim_max(3)", hedra.Error, "below 1"),
        ("low.unwrap()", hedra.Error, "A -> B"),
        ("triangle.points()", hedra.Error, "unbounded"),
    ],
)
def test_errors_are_exceptions_that_name_the_cause(question, kind, words):
    with pytest.raises(kind, match=words):
        eval(question, NAMES)
