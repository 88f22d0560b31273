//! Other versions of a nest than the cost model's choice, for a profile to decide between.
//!
//! A profile names a version by how it is made, and not by its plan. So whatever a file says goes through the search
//! and the checker again, and still means something to a later release.

use super::{Optimized, optimize};
use crate::plan::Result;
use crate::scop::{Affine, Class, Kind, Scop, Solver, Storage, Var};
use crate::target::{Settings, Target, Variation};
use serde::{Deserialize, Serialize};

/// Vectors that are wider slow some processors down.
const NARROW_BYTES: i64 = 32;
const MOST_TILE_DOUBLINGS: i8 = 3;
/// A larger size is no better known as a constant, and could overflow a coefficient.
pub const LARGEST_FIXED_SIZE: i64 = 1 << 20;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The default is the version that the cost model picks for large sizes.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Recipe {
    /// The model's version for a short loop.
    pub is_second: bool,
    /// As in `Variation`.
    pub rank: u8,
    pub block: i8,
    pub tiles: i8,
    pub is_narrow: bool,
    pub is_unpacked: bool,
    /// The values that some parameters must have.
    pub sizes: Vec<(u32, i64)>,
    /// Whether the search knows those too, or only the code.
    pub is_replanned: bool,
}

impl Scop {
    /// Whether LLVM could come to work out a product or a call itself, and round otherwise, if it knew the sizes.
    pub fn may_fold(&self) -> bool {
        self.statements.iter().any(|statement| {
            let mut nodes = statement.body.nodes.iter();
            nodes.clone().any(|node| matches!(node.kind, Kind::Index(_)))
                && nodes.any(|node| matches!(node.class(), Some(Class::Arithmetic | Class::Call | Class::VectorCall)))
        })
    }

    /// What it is when some parameters have these values.
    fn with_sizes(&self, sizes: &[(u32, i64)]) -> Scop {
        let value = |var: &Var| sizes.iter().find(|own| *var == Var::Param(own.0)).map(|own| own.1.into());
        let fixed = |expression: &Affine| expression.substitute(&value);
        let constraints = |all: &mut Vec<Affine>| {
            *all = all.iter().map(fixed).filter(|own| own.as_constant().is_none_or(|value| value < 0)).collect();
        };
        let mut scop = self.clone();
        constraints(&mut scop.context);
        for statement in &mut scop.statements {
            constraints(&mut statement.domain);
            statement.body = statement.body.map(&fixed);
        }
        for array in &mut scop.arrays {
            array.strides = array.strides.iter().map(fixed).collect();
            if let Storage::Memory { offsets, .. } = &mut array.storage {
                *offsets = offsets.iter().map(fixed).collect();
            }
        }
        scop
    }
}

impl Recipe {
    pub const USUAL: [Recipe; 2] = [Recipe::of_model(false), Recipe::of_model(true)];

    const fn of_model(is_second: bool) -> Recipe {
        let (is_narrow, is_unpacked, is_replanned) = (false, false, false);
        Recipe { is_second, rank: 0, block: 0, tiles: 0, is_narrow, is_unpacked, sizes: Vec::new(), is_replanned }
    }

    /// Whether a build without a profile makes it too.
    pub fn is_usual(&self) -> bool {
        Recipe::USUAL.contains(self)
    }

    /// The recipe of the plan that it runs.
    pub fn of_plan(&self) -> Recipe {
        Recipe { sizes: if self.is_replanned { self.sizes.clone() } else { Vec::new() }, ..self.clone() }
    }

    /// Those that differ in one thing, the likeliest to gain first.
    pub fn neighbours(&self) -> Vec<Recipe> {
        let own = || Recipe { is_second: false, ..self.clone() };
        vec![
            Recipe { tiles: self.tiles.saturating_sub(1), ..own() },
            Recipe { tiles: self.tiles.saturating_add(1), ..own() },
            Recipe { rank: self.rank.saturating_add(1), ..own() },
            Recipe { block: -1, ..own() },
            Recipe { block: 1, ..own() },
            Recipe { is_narrow: true, ..own() },
            Recipe { is_unpacked: true, ..own() },
            Recipe { rank: self.rank.saturating_add(2), ..own() },
        ]
    }

    /// Its plan is the first of the result.
    pub fn follow(&self, scop: &Scop, settings: &Settings, must_fuse: bool, solver: &mut Solver) -> Result<Optimized> {
        let Settings { target, heap, .. } = *settings;
        let tiles = self.tiles.clamp(-MOST_TILE_DOUBLINGS, MOST_TILE_DOUBLINGS);
        let vector_bytes = if self.is_narrow { target.vector_bytes.min(NARROW_BYTES) } else { target.vector_bytes };
        let settings = Settings {
            variation: Some(Variation { rank: self.rank, block: self.block, tiles }),
            target: Target { vector_bytes, ..target },
            heap: heap && !self.is_unpacked,
            ..*settings
        };
        optimize(&scop.with_sizes(&self.of_plan().sizes), &settings, must_fuse, solver)
    }
}
