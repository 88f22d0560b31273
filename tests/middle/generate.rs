//! Random SCoPs over the sizes `n`, `m` and `p`.

use fastrand::Rng;
use hedra::scop::{
    Access, Affine, Array, Body, Class, Fold, Kind, Node, NodeId, Op, Scop, Statement, Storage, Type, Var,
};

pub const SIZES: usize = 3;
const ARRAYS: usize = 5;
/// After the others comes an array of bytes, which serve as subscripts.
const TABLE: usize = ARRAYS;
/// The sizes are followed by a stride and by a pointer, whose values do not matter.
pub const PARAMS: usize = SIZES + 2;

struct Generator {
    rng: Rng,
    scop: Scop,
    element: Type,
    /// The first so many arrays are written.
    written: usize,
    /// How often, in a hundred, something is other than the plainest choice.
    oddness: u32,
    position: Vec<u32>,
    domain: Vec<Affine>,
    /// The coordinates that subscripts may use.
    spatial: Vec<usize>,
    nodes: Vec<Node>,
}

fn array(name: String, element: Type, rank: usize) -> Array {
    let outer = (1..rank).rev().map(|level| Affine::param(SIZES) * (element.bytes() << (level - 1)));
    let storage = Storage::Memory { base: SIZES as u32 + 1, offsets: vec![0.into()] };
    Array {
        name,
        element,
        strides: outer.chain([element.bytes().into()]).collect(),
        storage,
        alignment: 4,
        curvature: 0,
        live_after: true,
    }
}

pub fn generate(rng: &mut Rng) -> Scop {
    let element = [Type::Float(64), Type::Float(32), Type::Int(32)][rng.usize(..3)];
    let mut arrays: Vec<Array> =
        (0..ARRAYS).map(|id| array(format!("a{id}"), element, [1, 2, 2, 2, 2, 3][rng.usize(..6)])).collect();
    arrays.push(array("table".into(), Type::Int(8), 1));
    let params = ["n", "m", "p", "stride", "base"].map(String::from).into();
    let context = (0..SIZES).map(|size| Affine::param(size) - 1).collect();
    let mut generator = Generator {
        scop: Scop { params, context, arrays: arrays.into(), statements: Default::default() },
        element,
        written: rng.usize(1..4),
        oddness: [3, 10, 25][rng.usize(..3)],
        rng: rng.fork(),
        position: vec![0],
        domain: Vec::new(),
        spatial: Vec::new(),
        nodes: Vec::new(),
    };
    for _ in 0..rng.usize(1..3) {
        match () {
            () if generator.odd() => generator.work_array(),
            () if generator.chance(4) => generator.sweep_with_total(),
            () if generator.chance(5) => generator.elimination(),
            () => generator.nest(rng.usize(2..4)),
        }
    }
    generator.scop.renumber();
    generator.scop
}

impl Generator {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn odd(&mut self) -> bool {
        self.chance(self.oddness)
    }

    fn depth(&self) -> usize {
        self.position.len() - 1
    }

    fn some_dim(&mut self) -> Affine {
        Affine::dim(self.rng.usize(..self.depth()))
    }

    fn looped(&mut self, bounds: [Affine; 2], is_time: bool, body: impl FnOnce(&mut Self)) {
        let (dim, before) = (Affine::dim(self.depth()), (self.domain.len(), self.spatial.len()));
        self.domain.extend([&dim - &bounds[0], &bounds[1] - &dim - 1]);
        self.spatial.extend((!is_time).then_some(self.depth()));
        self.position.push(0);
        body(self);
        self.position.pop();
        self.domain.truncate(before.0);
        self.spatial.truncate(before.1);
        *self.position.last_mut().unwrap() += 1;
    }

    fn bounds(&mut self) -> [Affine; 2] {
        let (low, high) = (self.rng.i64(0..2).into(), Affine::param(self.rng.usize(..SIZES)));
        match if self.depth() > 0 && (self.odd() || self.odd()) { self.rng.u32(..3) } else { 3 } {
            0 => [self.some_dim() + low, high],
            1 => [0.into(), self.some_dim() + low],
            2 => [low, self.rng.i64(3..20).into()],
            _ => [low, high],
        }
    }

    fn nest(&mut self, depth: usize) {
        let (bounds, is_time) = (self.bounds(), self.depth() == 0 && self.chance(30));
        self.looped(bounds, is_time, |this| {
            for part in 0..3 {
                match () {
                    () if part > 0 && (this.scop.statements.len() > 3 || this.chance(60)) => break,
                    () if depth == 2 && this.chance(20) => this.sum(),
                    () if depth > 1 && (part == 0 || this.chance(60)) => this.nest(depth - 1),
                    () => this.assignment(),
                }
            }
        });
    }

    /// A temporary with a cell for each trip of the loops around.
    fn scalar(&mut self) -> Access {
        let array = self.scop.arrays.push(Array::temporary(format!("t{}", self.scop.arrays.len()), self.element));
        Access { array, subscripts: (0..self.depth()).map(Affine::dim).collect() }
    }

    /// Sums that end one after another along a row, each with a use for those before it.
    fn elimination(&mut self) {
        let [matrix, other] = ["matrix", "other"].map(|name| {
            let name = format!("{name}{}", self.scop.arrays.len());
            self.scop.arrays.push(array(name, self.element, 2))
        });
        let cell = |array, dims: [usize; 2]| Access { array, subscripts: dims.map(Affine::dim).into() };
        let update = |this: &mut Self, operands: &[Access]| {
            let mut nodes: Vec<NodeId> = operands.iter().map(|it| this.push(Kind::Read(it.clone()), None)).collect();
            nodes.push(this.push(Kind::Read(cell(matrix, [0, 1])), None));
            let value = this.apply(Class::Arithmetic, None, nodes, this.element);
            this.finish(cell(matrix, [0, 1]), value, None);
        };
        self.looped([0.into(), Affine::param(0)], false, |this| {
            this.looped([0.into(), Affine::param(1)], false, |this| {
                let terms = [cell(matrix, [0, 2]), cell(other, [2, 1])];
                this.looped([0.into(), Affine::dim(1)], false, |this| update(this, &terms));
                update(this, &[cell(other, [1, 1])]);
            })
        });
    }

    /// Updates an array in place, and sums up what it held.
    fn sweep_with_total(&mut self) {
        let (total, start) = (self.scalar(), self.value(0, None));
        self.finish(total.clone(), start, None);
        self.looped([0.into(), Affine::param(0)], false, |this| {
            this.looped([0.into(), Affine::param(1)], false, |this| {
                let target = this.cell(0, false);
                let [sum, old] = [&total, &target].map(|cell| this.push(Kind::Read(cell.clone()), None));
                let term = this.apply(Class::Arithmetic, None, vec![old, old], this.element);
                let sum = this.apply(Class::Arithmetic, None, vec![sum, term], this.element);
                this.finish(total.clone(), sum, None);
                let neighbours =
                    [-1, 1].map(|step| this.push(Kind::Read(target.map(&|subscript| subscript + step)), None));
                let value = this.apply(Class::Arithmetic, None, neighbours.into(), this.element);
                this.finish(target, value, None);
            })
        });
        let (value, target) = (self.push(Kind::Read(total), None), self.target());
        self.finish(target, value, None);
    }

    /// A scalar that is set, summed into, and stored.
    fn sum(&mut self) {
        let scalar = self.scalar();
        let (start, bounds) = (self.value(0, None), self.bounds());
        self.finish(scalar.clone(), start, None);
        self.looped(bounds, false, |this| {
            this.update(scalar.clone(), None);
            // As a phi does, the next trip may take the sum from a copy.
            if this.chance(40) {
                let next = this.scalar();
                this.scop.statements.last_mut().unwrap().body.target = next.clone();
                let value = this.push(Kind::Read(next), None);
                this.finish(scalar.clone(), value, None);
            }
        });
        let (total, target) = (self.push(Kind::Read(scalar), None), self.target());
        self.finish(target, total, None);
    }

    /// Each trip fills the first row of an array, reads it, and may store to it once more.
    fn work_array(&mut self) {
        let rank = self.scop.arrays[0].strides.len();
        let cell = move |place: Affine| Access {
            array: 0.into(),
            subscripts: [vec![0.into(); rank - 1], vec![place]].concat(),
        };
        let (n, m) = (Affine::param(0), Affine::param(1));
        self.written = self.written.max(2);
        self.looped([0.into(), n.clone()], false, |this| {
            this.looped([0.into(), m.clone()], false, |this| {
                let source = this.cell(ARRAYS - 1, true);
                let value = this.push(Kind::Read(source), None);
                this.finish(cell(Affine::dim(1)), value, None);
            });
            if this.chance(60) {
                let (place, source) = (&m - this.rng.i64(0..2), this.cell(ARRAYS - 1, true));
                let value = this.push(Kind::Read(source), None);
                let test = this.apply(Class::Simple, None, vec![value], Type::BOOL);
                let is_last_trip = this.chance(50);
                this.domain.extend(is_last_trip.then(|| Affine::dim(0) - &n + 1));
                this.finish(cell(place), value, Some(test));
                this.domain.truncate(2);
            }
            this.looped([0.into(), m.clone()], false, |this| {
                let (value, target) = (this.push(Kind::Read(cell(&m - 1 - Affine::dim(1))), None), this.cell(1, false));
                this.finish(target, value, None);
            });
        });
    }

    fn assignment(&mut self) {
        let before = self.domain.len();
        if self.odd() {
            let (first, second) = (self.some_dim(), self.some_dim());
            let tests = [
                vec![&first - &second],
                first.equals(&2.into()).into(),
                first.equals(&(first.floor_div(2) * 2)).into(),
            ];
            self.domain.extend(tests[self.rng.usize(..3)].iter().filter(|test| !test.is_zero()).cloned());
        }
        let when = self.odd().then(|| {
            let tested = self.value(0, None);
            self.apply(Class::Simple, None, vec![tested], Type::BOOL)
        });
        let target = self.target();
        if self.chance(55) {
            self.update(target, when);
        } else {
            let value = self.value(2, when);
            self.finish(target, value, when);
        }
        self.domain.truncate(before);
    }

    fn update(&mut self, target: Access, when: Option<NodeId>) {
        let (old, factors) =
            (self.push(Kind::Read(target.clone()), when), vec![self.value(0, when), self.value(0, when)]);
        let product = self.apply(Class::Arithmetic, None, factors, self.element);
        let fold = (self.element == Type::Int(32)).then_some(Fold::Add);
        let sum = self.apply(Class::Arithmetic, fold, vec![old, product], self.element);
        self.finish(target, sum, when);
    }

    fn finish(&mut self, target: Access, value: NodeId, when: Option<NodeId>) {
        let body = Body { nodes: std::mem::take(&mut self.nodes), target, value, when }.pruned();
        self.scop.statements.push(Statement {
            position: self.position.clone(),
            domain: self.domain.clone(),
            body,
            line: 0,
        });
        *self.position.last_mut().unwrap() += 1;
    }

    fn push(&mut self, kind: Kind, when: Option<NodeId>) -> NodeId {
        self.nodes.push(Node { kind, ty: self.element, when });
        self.nodes.len() - 1
    }

    fn apply(&mut self, class: Class, fold: Option<Fold>, operands: Vec<NodeId>, ty: Type) -> NodeId {
        let op = Op::Source { handle: self.rng.u32(..), class, fold, errno: 0 };
        self.nodes.push(Node { kind: Kind::Apply(op, operands), ty, when: None });
        self.nodes.len() - 1
    }

    fn value(&mut self, depth: usize, when: Option<NodeId>) -> NodeId {
        if depth > 0 && self.chance(75) {
            let operands = vec![self.value(depth - 1, when), self.value(depth - 1, when)];
            let class = if self.odd() { Class::Divide } else { Class::Arithmetic };
            return self.apply(class, None, operands, self.element);
        }
        let has_time = self.spatial.len() < self.depth();
        let arrays = if self.chance(if has_time { 60 } else { 25 }) { 0..self.written } else { self.written..ARRAYS };
        let id = self.rng.usize(arrays);
        let access = self.cell(id, true);
        self.push(Kind::Read(access), when)
    }

    fn target(&mut self) -> Access {
        let id = self.rng.usize(..self.written);
        self.cell(id, false)
    }

    fn cell(&mut self, array: usize, is_read: bool) -> Access {
        let (rank, mut dims) = (self.scop.arrays[array].strides.len(), self.spatial.clone());
        while dims.len() > rank {
            dims.remove(self.rng.usize(..dims.len()));
        }
        if self.chance(30) {
            self.rng.shuffle(&mut dims);
        }
        let mut subscripts = vec![Affine::default(); rank - dims.len()];
        for dim in dims.into_iter().map(Affine::dim) {
            subscripts.push(match if self.odd() { self.rng.u32(..6) } else { 6 } {
                0 => Affine::param(0) - dim,
                1 => dim * 2,
                2 => dim + self.some_dim(),
                3 => dim.floor_div(2),
                4 if is_read && array >= self.written.max(2) => Affine::choice(&dim - 1, &dim - 1, 0.into()),
                5 if is_read => {
                    self.nodes.push(Node {
                        kind: Kind::Read(Access { array: TABLE.into(), subscripts: vec![dim] }),
                        ty: Type::Int(8),
                        when: None,
                    });
                    Var::Data(self.nodes.len() as u32 - 1).into()
                }
                _ if self.chance(30) => dim + self.rng.i64(-1..2),
                _ => dim,
            });
        }
        Access { array: array.into(), subscripts }
    }
}
