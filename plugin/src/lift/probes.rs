//! A few cells of a swept array that each step reads or writes at places from a table, as sources and receivers are.
//!
//! Such an access may meet any row, and so forbids time tiles. Its statement gets one more loop, over the rows, and
//! runs only for the row that holds its cell. The guard goes through the table, to see that there is such a row.

use super::bounds::Span;
use super::collapse::Run;
use super::guard::{Check, Step};
use super::{Formed, Handles, Lifting, Memory, Space, polynomial};
use crate::evolution::{Atom, Claim, Condition, Poly, Site};
use crate::ir::Opcode::*;
use hedra::scop::{Access, Affine, ArrayId, Body, Kind, Node, NodeId, Op, Statement, Type, Var};
use itertools::Itertools;
use std::rc::Rc;

/// Each row tests each place, which must take little time beside the row's own cells.
const MOST_PLACES: i128 = 64;
const CELLS_FOR_A_PLACE: i128 = 8;
/// The loop over the places, inside that over time.
const PLACES: usize = 1;

pub struct Probe {
    pub statement: usize,
    pub by_rows: Statement,
    pub step: Step,
}

/// A statement's one place in written arrays that data decides without a bound, if it has the form of a probe.
pub fn probed_cell(formed: &Formed, at: usize) -> Option<&Access> {
    let (statement, statements) = (&formed.statements[at], &formed.statements);
    let is_swept = |own: &&Access| {
        statements.iter().any(|other| is_sweep(other, statement) && other.body.target.array == own.array)
    };
    let is_unbounded =
        |(node, range): &(NodeId, Option<_>), cell: &Access| range.is_none() && cell.uses(&Var::Data(*node as u32));
    let cell = statement.body.accesses().filter(|own| own.is_indirect()).filter(is_swept).all_equal_value().ok()?;
    let is_sure = statement.body.touches().all(|touch| !touch.is_conditional) && statement.body.errno() == 0;
    let has_form = statement.depth() == PLACES + 1 && cell.subscripts.len() > 1 && is_sure;
    (has_form && formed.statement_ranges[at].iter().any(|own| is_unbounded(own, cell))).then_some(cell)
}

/// Whether a statement goes over rows and columns in each of a probe's steps.
fn is_sweep(statement: &Statement, probe: &Statement) -> bool {
    statement.depth() > 2 && statement.position[0] == probe.position[0] && !statement.body.target.uses_dim(0)
}

/// Turns the nodes that compute a place into a polynomial, in which `Atom::Inner(0)` counts the places.
struct Reader<'r, 'a> {
    space: &'r mut Space<'a>,
    memory: &'r Memory,
    formed: &'r Formed,
    handles: &'r Handles,
    body: &'r Body,
    loads: Vec<Atom>,
    /// These are not negative if the polynomial is the true value.
    margins: Vec<Poly>,
}

impl Reader<'_, '_> {
    fn expression(&mut self, expression: &Affine) -> Option<Poly> {
        let data = expression.part(|var| matches!(var, Var::Data(_)));
        let rest = (expression - &data).replace(&Var::Dim(PLACES as u32), &Var::Twin(0).into());
        (!rest.has_data() && rest.dims().is_empty()).then_some(())?;
        data.terms().iter().try_fold(polynomial(&rest, &self.space.params), |sum, (var, factor)| {
            let Var::Data(node) = var else { return None };
            Some(sum.plus(&self.exact(*node as NodeId, true)?.scaled((*factor).into())))
        })
    }

    /// The bytes from an array's first cell to another.
    fn offset(&mut self, cell: &Access) -> Option<Poly> {
        let (array, layout) = (&self.memory.arrays[cell.array], self.memory.layouts[cell.array].as_ref()?);
        (array.uneven_subscripts() == 0).then_some(())?;
        let mut terms = cell.subscripts.iter().zip(&layout.shape.strides);
        terms.try_fold(Poly::default(), |sum, (own, stride)| Some(sum.plus(&self.expression(own)?.times(stride))))
    }

    fn exact(&mut self, node: NodeId, may_be_negative: bool) -> Option<Poly> {
        let (poly, Type::Int(bits @ 2..)) = (self.wrapping(node)?, self.body.nodes[node].ty) else { return None };
        let half = 1 << (bits.min(48) - 1);
        self.margins.extend([poly.offset(if may_be_negative { half } else { 0 }), poly.scaled(-1).offset(half - 1)]);
        Some(poly)
    }

    fn wrapping(&mut self, node: NodeId) -> Option<Poly> {
        let Node { kind, ty: Type::Int(bits @ 2..), when: None } = &self.body.nodes[node] else { return None };
        match kind {
            Kind::Input(handle) => Some(self.space.evolution.at(self.handles.values[*handle as usize], None)),
            Kind::Index(expression) => self.expression(expression),
            Kind::Read(cell) if !cell.is_indirect() => {
                self.formed.statements.iter().all(|own| own.body.target.array != cell.array).then_some(())?;
                let (offset, layout) = (self.offset(cell)?, self.memory.layouts[cell.array].as_ref()?);
                let address = offset.plus(&layout.offset).plus(&layout.origin.root.clone().into());
                self.loads.push(Atom::Loaded(Rc::new(address), Some(*bits)));
                self.loads.last().cloned().map(Poly::from)
            }
            Kind::Apply(Op::Source { handle, .. }, operands) => {
                let source = self.handles.values[*handle as usize];
                match (source.opcode()?, &operands[..]) {
                    (opcode @ (LLVMSExt | LLVMZExt), [only]) => self.exact(*only, opcode == LLVMSExt),
                    (LLVMTrunc, [only]) => self.wrapping(*only),
                    (LLVMAdd, [a, b]) => Some(self.wrapping(*a)?.plus(&self.wrapping(*b)?)),
                    (LLVMSub, [a, b]) => Some(self.wrapping(*a)?.minus(&self.wrapping(*b)?)),
                    (LLVMMul, [a, b]) => Some(self.wrapping(*a)?.times(&self.wrapping(*b)?)),
                    (LLVMShl, [a, _]) => Some(
                        self.wrapping(*a)?.scaled(1 << source.operand(1).as_int().filter(|by| (0..24).contains(by))?),
                    ),
                    _ => None,
                }
            }
            _ => None,
        }
        .filter(|poly| poly.degree() <= 3 && poly.size() <= 32 && self.loads.len() <= 8 && self.margins.len() <= 32)
    }
}

/// The span of each subscript of an array in the sweeps.
fn swept_spans(space: &mut Space, formed: &Formed, probe: &Statement, array: ArrayId) -> Lifting<Option<Vec<Span>>> {
    let mut hull: Option<Vec<Span>> = None;
    for sweep in formed.statements.iter().filter(|own| is_sweep(own, probe)) {
        for access in sweep.body.accesses_of(array).filter(|own| !own.is_indirect()) {
            let spans = access.subscripts.iter().map(|own| space.affine_span(&sweep.domain, own));
            let spans: Vec<Span> = spans.try_collect()?;
            let wider = |(a, b): (&Span, &Span)| Span { low: a.low.least(&b.low), high: a.high.greatest(&b.high) };
            hull = Some(hull.map_or(spans.clone(), |known| known.iter().zip(&spans).map(wider).collect()));
        }
    }
    Ok(hull)
}

/// A body that touches `cell` only if that lies from `first` to `last` elements into the row of a new counter.
fn within_row(body: &Body, cell: &Access, pitches: &[Affine], [first, last]: [&Affine; 2]) -> Body {
    let (row, mut nodes) = (Affine::dim(PLACES + 1), body.nodes.clone());
    let mut push = |kind: Kind, ty: Type| {
        nodes.push(Node { kind, ty, when: None });
        nodes.len() - 1
    };
    let mut rest = push(Kind::Index(0.into()), Type::INDEX);
    for (at, (subscript, pitch)) in cell.subscripts.iter().zip(pitches).enumerate() {
        let factors = [if at == 0 { subscript - &row } else { subscript.clone() }, pitch.clone()];
        let factors = factors.map(|own| push(Kind::Index(own), Type::INDEX));
        let product = push(Kind::Apply(Op::Multiply, factors.into()), Type::INDEX);
        rest = push(Kind::Apply(Op::Add, vec![rest, product]), Type::INDEX);
    }
    let (column, none) = (Affine::from(Var::Data(rest as u32)), push(Kind::Index(0.into()), Type::INDEX));
    let sides = [&column - first, last - &column].map(|side| push(Kind::Holds(side), Type::BOOL));
    let is_here = push(Kind::Apply(Op::And, sides.into()), Type::BOOL);
    // The subscripts between stay data, since the last one runs across them.
    let between = vec![Var::Data(none as u32).into(); cell.subscripts.len() - 2];
    let placed = Access { subscripts: [vec![row], between, vec![column]].concat(), ..*cell };

    // What needs the cell is made again after the test, and under it.
    let mut moved: Vec<NodeId> = Vec::new();
    for (id, node) in body.nodes.iter().enumerate() {
        let kind = match &node.kind {
            Kind::Read(read) if read == cell => Some(Kind::Read(placed.clone())),
            Kind::Apply(op, operands) if operands.iter().any(|own| moved[*own] != *own) => {
                Some(Kind::Apply(*op, operands.iter().map(|own| moved[*own]).collect()))
            }
            _ => None,
        };
        nodes.extend(kind.clone().map(|kind| Node { kind, ty: node.ty, when: Some(is_here) }));
        moved.push(if kind.is_some() { nodes.len() - 1 } else { id });
    }
    let target = if body.target == *cell { placed } else { body.target.clone() };
    Body { nodes, target, value: moved[body.value], when: Some(is_here) }.pruned()
}

fn probe(
    space: &mut Space,
    memory: &Memory,
    handles: &Handles,
    formed: &mut Formed,
    at: usize,
) -> Lifting<Option<Probe>> {
    let statement = &formed.statements[at];
    let Some((cell, places)) = probed_cell(formed, at).zip(Run::of(statement, PLACES)) else { return Ok(None) };
    let (array, body) = (&memory.arrays[cell.array], &statement.body);
    let (loads, margins) = Default::default();
    let mut reader = Reader { space, memory, formed, handles, body, loads, margins };
    let bytes = array.element.bytes();
    let pitches: Vec<Affine> = array.strides.iter().map(|stride| stride.floor_div(bytes)).collect();
    let is_whole = pitches.iter().zip(&array.strides).all(|(pitch, stride)| pitch * bytes == *stride);
    let is_alone =
        body.accesses().all(|own| own == cell || !own.is_indirect()) && memory.layouts[body.target.array].is_some();
    let place = reader.offset(cell).and_then(|own| own.divided(bytes.into())).filter(|_| is_whole && is_alone);
    let Reader { space, loads, mut margins, .. } = reader;
    let Some((place, spans)) = place.zip(swept_spans(space, formed, statement, cell.array)?) else { return Ok(None) };

    let lengths: Vec<Poly> = pitches.iter().map(|pitch| space.polynomial(pitch)).collect();
    let add = |[first, last]: [Poly; 2], (span, length): (&Span, &Poly)| {
        [first.plus(&span.low.times(length)), last.plus(&span.high.times(length))]
    };
    let [first, last] = spans.iter().zip(&lengths).skip(1).fold(Default::default(), add);
    let beyond = place.minus(&first).minus(&spans[0].low.times(&lengths[0]));
    let row = Poly::from(Atom::Quotient(Rc::new((beyond.clone(), lengths[0].clone()))));
    let (column, width) = (beyond.minus(&row.times(&lengths[0])), last.minus(&first));
    margins.extend([spans[0].high.minus(&spans[0].low).minus(&row), width.minus(&column), beyond]);
    // So no place lies in two rows.
    margins.push(lengths[0].minus(&width).offset(-1));

    let (start, count) = (space.polynomial(&places.first), space.polynomial(&places.trips));
    let runs = space.solver.project(&statement.domain, &|var| matches!(var, Var::Param(_)))?;
    let holds = |piece: &Vec<Affine>| {
        Condition::All(piece.iter().map(|own| Condition::NonNegative(space.polynomial(own))).collect())
    };
    let few = [count.scaled(-1).offset(MOST_PLACES), width.minus(&count.scaled(CELLS_FOR_A_PLACE))];
    let needs = few.map(Condition::NonNegative).into_iter().chain([Condition::Any(runs.iter().map(holds).collect())]);
    let source = memory.instructions_of(cell.array)[0];
    needs.collect_vec().into_iter().for_each(|need| space.evolution.owe(Site::Start, Claim::Counts(need), source));

    let mut by_rows = statement.clone();
    let (counter, low, high) = (Affine::dim(PLACES + 1), space.affine(&spans[0].low)?, space.affine(&spans[0].high)?);
    by_rows.domain.extend([&counter - low, high - &counter]);
    by_rows.position.push(0);
    by_rows.body = within_row(body, cell, &pitches, [&space.affine(&first)?, &space.affine(&last)?]);
    // To the rest of the guard, it touches a cell that the sweeps cover.
    let subscripts = spans.iter().map(|span| space.affine(&span.low)).try_collect()?;
    let (cell, corner) = (cell.clone(), Access { subscripts, ..*cell });
    let body = &mut formed.statements[at].body;
    *body = body.map_accesses(&|own| if *own == cell { corner.clone() } else { own.clone() });
    let holds = Condition::All(margins.into_iter().unique().map(Condition::NonNegative).collect());
    let span = [start.clone(), start.plus(&count).offset(-1)];
    Ok(Some(Probe {
        statement: at,
        by_rows,
        step: Step::Each { span, loads, holds, check: Check::InRows(cell.array) },
    }))
}

/// The probes of a region. Their statements stay in a form for the guard, and are to be replaced after it.
pub fn probes(space: &mut Space, memory: &Memory, handles: &Handles, formed: &mut Formed) -> Lifting<Vec<Probe>> {
    (0..formed.statements.len()).map(|at| probe(space, memory, handles, formed, at)).flatten_ok().collect()
}
