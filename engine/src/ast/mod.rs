//! Turns a schedule into loops, and prints them as C.
//!
//! Invariant: a loop may scan more than its statements need, but the guard of each call is exact, given what the
//! enclosing loops ensure. Guards start at the calls and move outwards as far as they are shared.
//!
//! Follows Grosser, Verdoolaege and Cohen, "Polyhedral AST generation is more than scanning polyhedra" (2015).
//!
//! ```
//! use hedra_engine::presburger::Budget;
//!
//! let tree = r#"{ domain: "[N] -> { S[i] : 0 <= i < N and i mod 2 = 0 }", child: { schedule: "[{ S[i] -> [(i)] }]" } }"#;
//! let code = hedra_engine::ast::generate(&tree.parse()?, &"{ : }".parse()?, &mut Budget::unlimited())?;
//! assert_eq!(code.to_string(), "for (long c0 = 0; c0 < N; c0 += 2)\n  S(c0);\n");
//! # Ok::<(), hedra_engine::presburger::Error>(())
//! ```

mod bounds;
mod expression;
mod guard;
mod hidden;
mod level;
mod node;
mod order;
mod print;
mod scope;
mod split;
mod walk;

pub use expression::{condition_from_set, expr_from_pw_aff};
pub use node::{Comparison, Expr, Node};
pub use walk::{generate, generate_from_map, idle_options};
