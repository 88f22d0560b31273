//! Schedule trees: the order in which statement instances run.
//!
//! The node kinds and their YAML form are those of isl (Grosser, Verdoolaege and Cohen, "Polyhedral AST generation
//! is more than scanning polyhedra", 2015). The primitives only rewrite the tree; none checks dependences.
//!
//! ```
//! use hedra_engine::presburger::Budget;
//! use hedra_engine::schedule::Tree;
//!
//! let mut tree: Tree = r#"
//! domain: "[N] -> { S[i, j] : 0 <= i, j < N }"
//! child:
//!   schedule: "[{ S[i, j] -> [(i)] }, { S[i, j] -> [(j)] }]"
//! "#.parse()?;
//! tree.root.tile(&[32, 32])?;
//! assert_eq!(tree.to_map(&mut Budget::unlimited())?.parts()[0].to_tuple().dims(), 4);
//! # Ok::<(), hedra_engine::presburger::Error>(())
//! ```

mod text;
mod transform;
mod tree;
pub(crate) mod yaml;

pub use tree::{Band, LoopType, Member, Node, Tree};
