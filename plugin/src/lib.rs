//! Hedra as an LLVM pass plugin: `IR -> lift -> Scop -> optimize -> Plan -> legality check -> lower -> emit -> IR`.
#![deny(unsafe_code)]

mod attributes;
mod emit;
#[allow(unsafe_code)]
mod entry;
mod evolution;
mod frequency;
#[allow(unsafe_code)]
mod ir;
mod jscop;
mod language;
mod levels;
mod lift;
mod lockstep;
mod options;
mod pass;
mod platform;
mod profile;
mod record;
mod remarks;
mod settings;
