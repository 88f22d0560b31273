"""From a placement of instances on a grid of processing elements to each element's work and communication.

The problem is that of Verdoolaege, Kudlur, Schreiber and Kamepalli, "Generating SIMD instructions for Cerebras CS-1
using polyhedral compilation techniques" (IMPACT 2020): y[i] += W[i][j] * x[j], with 32 rows and 16 columns, on 4 x 4
elements. x comes in at the top edge, and y goes out at the right one.
"""

from hedra import AstBuild, Map, Set, dim_type

instances = Set("{ MV[i, j] : 0 <= i < 32 and 0 <= j < 16 }")
reads_x = Map("{ MV[i, j] -> x[j] }")
updates_y = Map("{ MV[i, j] -> y[i] }")
placement = Map("{ MV[i, j] -> PE[j // 4, i // 8] }").intersect_domain(instances)
input_port = Map("{ x[i = 0:15] -> [PE[i // 4, -1] -> index[i % 4]] }")
output_port = Map("{ y[i = 0:31] -> [PE[4, i // 8] -> index[i % 8]] }")
grid = placement.range()


def show(title: str, answer: object) -> None:
    print(f"{title}:\n    " + str(answer).strip().replace("\n", "\n    "))


def per_element(relation: Map) -> Map:
    """A map from the elements, without the constraints that only say where the grid ends."""
    return relation.gist_domain(grid).coalesce()


def with_coordinates_as_parameters(relation: Map) -> Set:
    """What one element gets, so that all can run the same program."""
    named = relation.set_dim_name(dim_type.in_, 0, "column").set_dim_name(dim_type.in_, 1, "row")
    return named.move_dims(dim_type.param, 0, dim_type.in_, 0, 2).range()


work = placement.reverse()
show("The instances of each element", per_element(work))
show("How many", work.card())
box = work.get_range_simple_fixed_box_hull()
show("The first corner of a box around them", box.get_offset())
show("Its size", box.get_size())
show("They fill it", work == work.box_hull())

needs_x, holds_y = work.apply_range(reads_x), work.apply_range(updates_y)
show("The part of x that each element needs", per_element(needs_x))
show("The part of y that it adds to", per_element(holds_y))

# An element hands x on to the one below it, and its sums to the one on its right.
down, right = Map("{ PE[c, r] -> PE[c, r + 1] }"), Map("{ PE[c, r] -> PE[c + 1, r] }")
enters_at, leaves_at = input_port.range_factor_domain().reverse(), output_port.range_factor_domain().reverse()
sends_x = (enters_at | needs_x) & down.apply_range(needs_x)
sends_y = holds_y & right.apply_range(holds_y | leaves_at)
assert needs_x == down.reverse().apply_range(sends_x), "each element gets what it needs from above"
assert leaves_at <= right.reverse().apply_range(sends_y), "each sum arrives at its port"
show("What goes down from each place", sends_x.coalesce())
show("What goes right", sends_y.coalesce())
show("Values that cross a link, in all", int(sends_x.wrap().card() + sends_y.wrap().card()))

# When x[j] arrives, all the instances that read it can run as one vector operation.
on_arrival = needs_x.domain_map().apply_range(work) & needs_x.range_map().apply_range(reads_x.reverse())
show("The size of that operation", on_arrival.get_range_simple_fixed_box_hull().get_size())

own_work = with_coordinates_as_parameters(work)
order = Map("{ MV[i, j] -> [j, i] }").intersect_domain(own_work)
show("The program of each element", AstBuild.from_context(own_work.params()).node_from_schedule_map(order))
