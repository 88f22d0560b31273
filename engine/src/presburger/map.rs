//! Relations between the integer tuples of two spaces.

use std::ops::Range;

use super::{Budget, Error, Params, Polyhedron, PwMultiAff, Result, Row, Set, Tuple, lexmin};

/// A relation between two spaces. Its columns are the parameters, the inputs and the outputs.
///
/// ```
/// use hedra_engine::presburger::{Budget, Map};
///
/// let budget = &mut Budget::unlimited();
/// let earlier: Map = "{ [i] -> [j] : 0 <= j < i }".parse()?;
/// assert_eq!(earlier.lexmax(budget)?.to_string(), "{ [i] -> [i - 1] : i > 0 }");
/// # Ok::<(), hedra_engine::presburger::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Map(pub(crate) Set);

/// Defines methods that treat a map as its set of pairs.
macro_rules! as_pairs {
    (unary: $($unary:ident)*; binary: $($binary:ident)*; tests: $($test:ident)*; params: $($params:ident)*) => {
        $(#[doc = concat!("As [`Set::", stringify!($unary), "`], on the pairs.")]
        pub fn $unary(&self, budget: &mut Budget) -> Result<Map> {
            self.0.$unary(budget).map(Map)
        })*
        $(#[doc = concat!("As [`Set::", stringify!($binary), "`], on the pairs.")]
        pub fn $binary(&self, other: &Map, budget: &mut Budget) -> Result<Map> {
            self.0.$binary(&other.0, budget).map(Map)
        })*
        $(#[doc = concat!("As [`Set::", stringify!($test), "`], on the pairs.")]
        pub fn $test(&self, other: &Map, budget: &mut Budget) -> Result<bool> {
            self.0.$test(&other.0, budget)
        })*
        $(#[doc = concat!("As [`Set::", stringify!($params), "`], on the pairs.")]
        pub fn $params(&self, context: &Set, budget: &mut Budget) -> Result<Map> {
            self.0.$params(context, budget).map(Map)
        })*
    };
}

macro_rules! lexicographic {
    ($($on:ident $between:ident $sign:literal $or_equal:literal $words:literal;)*) => {$(
        #[doc = concat!("The pairs of tuples in which the first is lexicographically ", $words, " the second.")]
        pub fn $on(params: Params, tuple: Tuple) -> Map {
            Map::lex_order(params, tuple, $sign, $or_equal)
        }

        #[doc = concat!("The pairs `a -> b` where an image of `a` is lexicographically ", $words, " one of `b` under `other`.")]
        pub fn $between(&self, other: &Map, budget: &mut Budget) -> Result<Map> {
            self.by_images(other, $sign, $or_equal, budget)
        }
    )*};
}

/// The disjoint pieces of an order between the `dims` columns from `at` on and the `dims` after them.
fn order_pieces(at: usize, dims: usize, sign: i64, or_equal: bool) -> Vec<Polyhedron> {
    let (mut tied, mut pieces) = (Polyhedron::universe(at + 2 * dims), Vec::new());
    for column in at..at + dims {
        let lead = Row::term(column + dims, sign) - Row::term(column, sign);
        let is_last = column + 1 == at + dims;
        pieces.push(tied.and(&lead.clone().plus(if or_equal && is_last { 0 } else { -1 })));
        tied.add_equality(&lead);
    }
    pieces.extend((or_equal && dims == 0).then_some(tied));
    pieces
}

/// Adds the constraints of a map's piece to `into`, and returns its outputs there. Those that an equality gives in terms
/// of the `inputs` first columns, as with most schedules, need no variable.
fn add_image(into: &mut Polyhedron, piece: &Polyhedron, inputs: usize, target: impl Fn(usize) -> usize) -> Vec<Row> {
    let output = |column: usize| {
        let defines =
            |row: &&Row| row.coefficient(column).is_unit() && row.columns().all(|own| own < inputs || own == column);
        match piece.equalities().iter().find(defines) {
            Some(row) => (Row::variable(column) - row.scaled(row.coefficient(column))).remapped(&target),
            None => Row::variable(into.add_existential()),
        }
    };
    let outputs: Vec<Row> = (inputs..piece.columns()).map(output).collect();
    into.add_preimage(piece, |column| {
        column.checked_sub(inputs).map_or_else(|| Row::variable(target(column)), |dim| outputs[dim].clone())
    });
    outputs
}

impl Map {
    /// The union of `pieces`. Panics unless each has a column for each parameter, input and output.
    pub fn from_pieces(params: Params, from: Tuple, to: Tuple, pieces: Vec<Polyhedron>) -> Map {
        Map(Set::from_pieces(params, Tuple::wrapped(from, to), pieces))
    }

    /// All pairs.
    pub fn universe(params: Params, from: Tuple, to: Tuple) -> Map {
        Map(Set::universe(params, Tuple::wrapped(from, to)))
    }

    /// No pairs.
    pub fn empty(params: Params, from: Tuple, to: Tuple) -> Map {
        Map(Set::empty(params, Tuple::wrapped(from, to)))
    }

    /// The map from each tuple to itself.
    pub fn identity(params: Params, tuple: Tuple) -> Map {
        Map::selection(params, tuple.clone(), tuple, 0)
    }

    /// The map whose outputs are the inputs from `offset` on.
    fn selection(params: Params, from: Tuple, to: Tuple, offset: usize) -> Map {
        let (inputs, outputs) = (params.len(), params.len() + from.dims());
        let mut piece = Polyhedron::universe(outputs + to.dims());
        (0..to.dims())
            .for_each(|dim| piece.add_equality(&(Row::variable(outputs + dim) - Row::variable(inputs + offset + dim))));
        Map::from_pieces(params, from, to, vec![piece])
    }

    /// Every pair of a point of `domain` and a point of `range`.
    pub fn from_domain_and_range(domain: &Set, range: &Set, budget: &mut Budget) -> Result<Map> {
        domain.product(range, budget).map(Map)
    }

    fn lex_order(params: Params, tuple: Tuple, sign: i64, or_equal: bool) -> Map {
        let pieces = order_pieces(params.len(), tuple.dims(), sign, or_equal);
        Map::from_pieces(params, tuple.clone(), tuple, pieces)
    }

    lexicographic! {
        lex_lt_on lex_lt 1 false "less than";
        lex_le_on lex_le 1 true "at most";
        lex_gt_on lex_gt -1 false "greater than";
        lex_ge_on lex_ge -1 true "at least";
    }

    as_pairs! {
        unary: complement coalesce remove_redundancies with_explicit_divisions make_disjoint
            simple_hull affine_hull convex_hull;
        binary: intersect subtract gist;
        tests: is_subset is_equal is_disjoint;
        params: intersect_params gist_params
    }

    /// The parameters' names.
    pub fn parameters(&self) -> &Params {
        &self.0.params
    }

    fn halves(&self) -> (&Tuple, &Tuple) {
        self.0.tuple.pair().expect("a map's tuple is a pair")
    }

    /// The shape of the inputs.
    pub fn from_tuple(&self) -> &Tuple {
        self.halves().0
    }

    /// The shape of the outputs.
    pub fn to_tuple(&self) -> &Tuple {
        self.halves().1
    }

    /// The number of parameters, inputs and outputs.
    pub fn columns(&self) -> usize {
        self.0.columns()
    }

    /// The polyhedra, which may overlap.
    pub fn pieces(&self) -> &[Polyhedron] {
        &self.0.pieces
    }

    /// The polyhedra, which may overlap.
    pub fn into_pieces(self) -> Vec<Polyhedron> {
        self.0.pieces
    }

    /// The map of other pieces in the same space.
    #[must_use]
    pub fn with_pieces(&self, pieces: Vec<Polyhedron>) -> Map {
        Map(self.0.with_pieces(pieces))
    }

    /// The same constraints on other tuples. Panics unless they have as many dimensions together.
    #[must_use]
    pub fn with_tuples(self, from: Tuple, to: Tuple) -> Map {
        Map(self.0.with_tuple(Tuple::wrapped(from, to)))
    }

    /// The same map over exactly these parameters. Panics unless they include the present ones.
    #[must_use]
    pub fn with_params(&self, params: &Params) -> Map {
        Map(self.0.with_params(params))
    }

    /// The set of pairs `[a -> b]`.
    pub fn wrap(&self) -> &Set {
        &self.0
    }

    /// The pairs in either map.
    pub fn union(&self, other: &Map) -> Result<Map> {
        self.0.union(&other.0).map(Map)
    }

    /// Whether there is no pair, for any values of the parameters.
    pub fn is_empty(&self, budget: &mut Budget) -> Result<bool> {
        self.0.is_empty(budget)
    }

    /// Whether there are no pieces. False proves nothing.
    pub fn is_obviously_empty(&self) -> bool {
        self.0.is_obviously_empty()
    }

    /// The values of the parameters, inputs and outputs at some pair.
    pub fn sample(&self, budget: &mut Budget) -> Result<Option<Vec<super::Int>>> {
        self.0.sample(budget)
    }

    /// The parameter values for which there is a pair.
    pub fn params(&self, budget: &mut Budget) -> Result<Set> {
        self.0.params(budget)
    }

    /// The inputs that have an output.
    pub fn domain(&self, budget: &mut Budget) -> Result<Set> {
        self.0.projected(self.from_tuple().dims()..self.0.dims(), self.from_tuple().clone(), budget)
    }

    /// The outputs that have an input.
    pub fn range(&self, budget: &mut Budget) -> Result<Set> {
        self.0.projected(0..self.from_tuple().dims(), self.to_tuple().clone(), budget)
    }

    /// The exact projection that removes these outputs. The rest form an anonymous tuple.
    pub fn project_out(&self, outputs: Range<usize>, budget: &mut Budget) -> Result<Map> {
        let (from, to) = self.halves();
        if outputs.end > to.dims() {
            return Err(Error::invalid(format!("{to} has no dimension {}", outputs.end - 1)));
        }
        let tuple = Tuple::wrapped(from.clone(), Tuple::anonymous(to.dims() - outputs.len()));
        self.0.projected(from.dims() + outputs.start..from.dims() + outputs.end, tuple, budget).map(Map)
    }

    /// The pairs whose input is in `domain`.
    pub fn intersect_domain(&self, domain: &Set, budget: &mut Budget) -> Result<Map> {
        self.from_tuple().expect(domain.tuple())?;
        self.0.intersect_at(0, domain, budget).map(Map)
    }

    /// The pairs whose output is in `range`.
    pub fn intersect_range(&self, range: &Set, budget: &mut Budget) -> Result<Map> {
        self.to_tuple().expect(range.tuple())?;
        self.0.intersect_at(self.from_tuple().dims(), range, budget).map(Map)
    }

    fn with_inputs_in(&self, domain: &Set) -> Result<Map> {
        self.from_tuple().expect(domain.tuple())?;
        Ok(Map(domain.rearranged(self.0.tuple.clone(), |dim| dim)))
    }

    /// The pairs whose input is not in `domain`.
    pub fn subtract_domain(&self, domain: &Set, budget: &mut Budget) -> Result<Map> {
        self.subtract(&self.with_inputs_in(domain)?, budget)
    }

    /// The pairs whose output is not in `range`.
    pub fn subtract_range(&self, range: &Set, budget: &mut Budget) -> Result<Map> {
        Ok(self.reverse().subtract_domain(range, budget)?.reverse())
    }

    /// [`Map::gist`] for a context on the inputs.
    pub fn gist_domain(&self, domain: &Set, budget: &mut Budget) -> Result<Map> {
        self.gist(&self.with_inputs_in(domain)?, budget)
    }

    /// [`Map::gist`] for a context on the outputs.
    pub fn gist_range(&self, range: &Set, budget: &mut Budget) -> Result<Map> {
        Ok(self.reverse().gist_domain(range, budget)?.reverse())
    }

    /// The inverse relation.
    #[must_use]
    pub fn reverse(&self) -> Map {
        let (from, to) = self.halves();
        let target = |dim| if dim < from.dims() { dim + to.dims() } else { dim - from.dims() };
        Map(self.0.rearranged(Tuple::wrapped(to.clone(), from.clone()), target))
    }

    /// The pairs of inputs whose images are in an order.
    fn by_images(&self, other: &Map, sign: i64, or_equal: bool, budget: &mut Budget) -> Result<Map> {
        self.to_tuple().expect(other.to_tuple())?;
        let params = self.parameters().merged(other.parameters());
        let (count, a, b) = (params.len(), self.from_tuple().dims(), other.from_tuple().dims());
        let (seconds, mut pieces) = (other.0.pieces_over(&params), Vec::new());
        for first in self.0.pieces_over(&params).iter() {
            for second in seconds.iter() {
                let mut tied = Polyhedron::universe(count + a + b);
                let early = add_image(&mut tied, first, count + a, |column| column);
                let late = add_image(&mut tied, second, count + b, |c| if c < count { c } else { c + a });
                for (dim, (early, late)) in early.iter().zip(&late).enumerate() {
                    let lead = late.scaled(sign) - early.scaled(sign);
                    let least = i64::from(!or_equal || dim + 1 < self.to_tuple().dims());
                    if !lead.is_constant() || *lead.constant() >= least {
                        pieces.extend(tied.and(&lead.clone().plus(-least)).nonempty(budget)?);
                    }
                    if lead.is_constant() && !lead.is_zero() {
                        break;
                    }
                    tied.add_equality(&lead);
                }
                if or_equal && early.is_empty() {
                    pieces.extend(tied.nonempty(budget)?);
                }
            }
        }
        Ok(Map::from_pieces(params, self.from_tuple().clone(), other.from_tuple().clone(), pieces))
    }

    /// The composition: first this map, then `next`.
    pub fn apply_range(&self, next: &Map, budget: &mut Budget) -> Result<Map> {
        self.to_tuple().expect(next.from_tuple())?;
        let params = self.parameters().merged(next.parameters());
        let (count, a, b, c) = (params.len(), self.from_tuple().dims(), self.to_tuple().dims(), next.to_tuple().dims());
        let (kept, seconds, mut pieces) = (count + a + c, next.0.pieces_over(&params), Vec::new());
        for first in self.0.pieces_over(&params).iter() {
            let mut start = Polyhedron::universe(kept);
            (0..b).for_each(|_| _ = start.add_existential());
            start.add_constraints(first, |column| if column < count + a { column } else { column + c });
            for second in seconds.iter() {
                let mut both = start.with_room(second.inequalities().len());
                both.add_constraints(second, |column| match column.checked_sub(count) {
                    None => column,
                    Some(dim) if dim < b => kept + dim,
                    Some(_) => column - b + a,
                });
                pieces.extend(both.nonempty(budget)?.filter(|piece| !pieces.contains(piece)));
            }
        }
        Ok(Map::from_pieces(params, self.from_tuple().clone(), next.to_tuple().clone(), pieces))
    }

    /// This map with `map` applied to its inputs.
    pub fn apply_domain(&self, map: &Map, budget: &mut Budget) -> Result<Map> {
        map.reverse().apply_range(self, budget)
    }

    /// The map from each pair `[a -> b]` to `a`.
    pub fn domain_map(&self, budget: &mut Budget) -> Result<Map> {
        Map::selection(self.parameters().clone(), self.0.tuple.clone(), self.from_tuple().clone(), 0)
            .intersect_domain(&self.0, budget)
    }

    /// The map from each pair `[a -> b]` to `b`.
    pub fn range_map(&self, budget: &mut Budget) -> Result<Map> {
        let (from, to) = self.halves();
        Map::selection(self.parameters().clone(), self.0.tuple.clone(), to.clone(), from.dims())
            .intersect_domain(&self.0, budget)
    }

    /// The map from each pair `[a -> b]` to `b - a`.
    pub fn deltas_map(&self, budget: &mut Budget) -> Result<Map> {
        self.from_tuple().expect(self.to_tuple())?;
        let (count, dims) = (self.parameters().len(), self.from_tuple().dims());
        let mut piece = Polyhedron::universe(count + 3 * dims);
        for a in count..count + dims {
            piece.add_equality(&(Row::variable(a + 2 * dims) + Row::variable(a) - Row::variable(a + dims)));
        }
        let all =
            Map::from_pieces(self.parameters().clone(), self.0.tuple.clone(), self.from_tuple().clone(), vec![piece]);
        all.intersect_domain(&self.0, budget)
    }

    /// The differences `b - a` of all pairs `a -> b`.
    pub fn deltas(&self, budget: &mut Budget) -> Result<Set> {
        self.from_tuple().expect(self.to_tuple())?;
        let (count, dims) = (self.parameters().len(), self.from_tuple().dims());
        let mut pieces = Vec::new();
        for piece in self.pieces() {
            let mut shifted = Polyhedron::universe(count + dims);
            (0..dims).for_each(|_| _ = shifted.add_existential());
            shifted.add_preimage(piece, |column| match column.checked_sub(count) {
                None => Row::variable(column),
                Some(dim) if dim < dims => Row::variable(column + dims),
                Some(_) => Row::variable(column) + Row::variable(column - dims),
            });
            pieces.extend(shifted.simplify(budget)?.then_some(shifted).filter(|piece| !pieces.contains(piece)));
        }
        Ok(Set::from_pieces(self.parameters().clone(), self.from_tuple().clone(), pieces))
    }

    /// `a -> [b -> c]` for each `a -> b` here and `a -> c` in `other`.
    pub fn range_product(&self, other: &Map, budget: &mut Budget) -> Result<Map> {
        let (from, to) = self.halves();
        from.expect(other.from_tuple())?;
        let tuple = Tuple::wrapped(from.clone(), Tuple::wrapped(to.clone(), other.to_tuple().clone()));
        let second = other.0.rearranged(tuple.clone(), |dim| if dim < from.dims() { dim } else { dim + to.dims() });
        self.0.rearranged(tuple, |dim| dim).intersect(&second, budget).map(Map)
    }

    /// [`Map::range_product`] with the outputs in one anonymous tuple.
    pub fn flat_range_product(&self, other: &Map, budget: &mut Budget) -> Result<Map> {
        let to = Tuple::anonymous(self.to_tuple().dims() + other.to_tuple().dims());
        Ok(self.range_product(other, budget)?.with_tuples(self.from_tuple().clone(), to))
    }

    /// `[a -> b] -> c` for each `a -> c` here and `b -> c` in `other`.
    pub fn domain_product(&self, other: &Map, budget: &mut Budget) -> Result<Map> {
        Ok(self.reverse().range_product(&other.reverse(), budget)?.reverse())
    }

    /// `[a -> c] -> [b -> d]` for each `a -> b` here and `c -> d` in `other`.
    pub fn product(&self, other: &Map, budget: &mut Budget) -> Result<Map> {
        Map(self.0.product(&other.0, budget)?).zip()
    }

    /// Turns `[a -> b] -> [c -> d]` into `[a -> c] -> [b -> d]`.
    pub fn zip(&self) -> Result<Map> {
        let ((a, b), (c, d)) = (self.from_tuple().expect_pair()?, self.to_tuple().expect_pair()?);
        let tuple = Tuple::wrapped(Tuple::wrapped(a.clone(), c.clone()), Tuple::wrapped(b.clone(), d.clone()));
        Ok(Map(self.0.rearranged(tuple, |dim| match dim.checked_sub(a.dims()) {
            Some(rest) if rest < b.dims() => dim + c.dims(),
            Some(rest) if rest < b.dims() + c.dims() => dim - b.dims(),
            _ => dim,
        })))
    }

    /// Turns `[a -> b] -> c` into `a -> [b -> c]`.
    pub fn curry(&self) -> Result<Map> {
        let (a, b) = self.from_tuple().expect_pair()?;
        Ok(self.clone().with_tuples(a.clone(), Tuple::wrapped(b.clone(), self.to_tuple().clone())))
    }

    /// Turns `a -> [b -> c]` into `[a -> b] -> c`.
    pub fn uncurry(&self) -> Result<Map> {
        let (b, c) = self.to_tuple().expect_pair()?;
        Ok(self.clone().with_tuples(Tuple::wrapped(self.from_tuple().clone(), b.clone()), c.clone()))
    }

    fn optimum(&self, maximize: bool, budget: &mut Budget) -> Result<PwMultiAff> {
        let cells = lexmin::optimum(self.pieces(), self.columns() - self.to_tuple().dims(), maximize, budget)?;
        Ok(PwMultiAff::from_pieces(
            self.parameters().clone(),
            self.from_tuple().clone(),
            self.to_tuple().clone(),
            cells,
        ))
    }

    /// The lexicographically least output as a function of the input.
    pub fn lexmin_function(&self, budget: &mut Budget) -> Result<PwMultiAff> {
        self.optimum(false, budget)
    }

    /// The lexicographically greatest output as a function of the input.
    pub fn lexmax_function(&self, budget: &mut Budget) -> Result<PwMultiAff> {
        self.optimum(true, budget)
    }

    /// Keeps only the lexicographically least output of each input.
    pub fn lexmin(&self, budget: &mut Budget) -> Result<Map> {
        self.optimum(false, budget)?.to_map(budget)
    }

    /// Keeps only the lexicographically greatest output of each input.
    pub fn lexmax(&self, budget: &mut Budget) -> Result<Map> {
        self.optimum(true, budget)?.to_map(budget)
    }

    /// This map without its other outputs.
    #[doc(hidden)]
    pub fn only_output(&self, dim: usize, budget: &mut Budget) -> Result<Map> {
        self.project_out(dim + 1..self.to_tuple().dims(), budget)?.project_out(0..dim, budget)
    }

    /// For each input, the smallest box around its outputs. It is open where they are unbounded.
    pub fn box_hull(&self, budget: &mut Budget) -> Result<Map> {
        let (inputs, outputs) = (self.from_tuple().dims(), self.to_tuple().dims());
        let mut result = self.with_inputs_in(&self.domain(budget)?)?;
        for dim in 0..outputs {
            let line = self.only_output(dim, budget)?;
            for order in [Map::lex_le_on, Map::lex_ge_on] {
                let side = line.apply_range(&order(self.parameters().clone(), Tuple::anonymous(1)), budget)?;
                let side = side
                    .coalesce(budget)?
                    .0
                    .rearranged(self.0.tuple.clone(), |own| if own < inputs { own } else { own + dim });
                result = result.intersect(&Map(side), budget)?.coalesce(budget)?;
            }
        }
        Ok(result)
    }

    /// Whether no input has two outputs.
    pub fn is_single_valued(&self, budget: &mut Budget) -> Result<bool> {
        let siblings = self.reverse().apply_range(self, budget)?;
        siblings.is_disjoint(&Map::lex_lt_on(self.parameters().clone(), self.to_tuple().clone()), budget)
    }

    /// Whether no output has two inputs.
    pub fn is_injective(&self, budget: &mut Budget) -> Result<bool> {
        self.reverse().is_single_valued(budget)
    }
}
