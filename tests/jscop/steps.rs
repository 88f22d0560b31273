//! Each named transformation, legal and illegal.

use super::Case;

impl Case {
    /// The steps give loops that show these words, and the same results. Returns the compiler's messages.
    fn accepts(&self, steps: &str, words: &str) -> String {
        let (status, shown) = self.hedra(&format!("transform original.json {steps} --show -o {}", self.file.display()));
        assert_eq!(status, 0, "{steps}: {shown}");
        let (before, after) = shown.split_once("// after").unwrap();
        assert!(after.contains(words) && !before.contains(words), "{steps}: {shown}");
        self.gives_same_results(if steps.contains("parallelize") { &["parallel"] } else { &[] })
    }

    fn rejects(&self, steps: &str, status: i32, words: &str) {
        let found = self.hedra(&format!("transform original.json {steps} -o never.jscop"));
        assert!(found.0 == status && found.1.contains(words), "{steps}: {found:?}");
        assert!(!self.folder.path().join("never.jscop").exists());
    }
}

const BACKWARDS: &str = "the second before the first";

#[test]
fn steps_on_a_sweep() {
    let case = Case::new("sweep");
    case.accepts("--reverse j", "S0(i, -j)");
    case.rejects("--reverse i", 1, BACKWARDS);
    case.accepts("--skew j,i --interchange i,j", "\nfor (long j");
    case.rejects("--interchange i,j", 1, BACKWARDS);
    case.rejects("--skew j,i,-1 --interchange i,j", 1, BACKWARDS);
    case.accepts("--skew j,i --tile i,j,4,8", "j_tile");
    case.rejects("--tile i,j,4", 1, BACKWARDS);
    case.accepts("--strip-mine j,7", "7 * j_tile");
    case.accepts("--peel i,2 --peel j,-1", ", n - 1);\n}");
    case.accepts("--unroll j,3 --unroll i,2", "// unroll");
    case.rejects("--unroll-and-jam i,2", 1, BACKWARDS);
    assert!(case.accepts("--parallelize j", "// parallel").contains("with threads"));
    case.rejects("--parallelize i", 1, "cannot run on threads");
    case.rejects("--reverse k", 2, "the loops are S0.i, S0.j");
    case.rejects("--tile i,0", 2, "sizes of at least 2");
}

#[test]
fn steps_on_a_product() {
    let case = Case::new("product");
    assert!(case.accepts("--vectorize j,8", "// vector").contains("with vectors"));
    case.rejects("--vectorize k", 1, "cannot run in vector lanes");
    assert!(case.accepts("--unroll-and-jam i,3", "// unroll").contains("with a register tile"));
    let packed = case.accepts("--tile i,j,k,24 --vectorize j,4 --unroll-and-jam i,2 --pack S0", "k_tile");
    assert!(packed.contains("with packed operands"));
    case.rejects("--pack S0", 2, "no register tile");
}

#[test]
fn steps_on_two_statements() {
    let pair = Case::new("pair");
    pair.rejects("--fuse S0.i,S1.i", 1, BACKWARDS);
    pair.accepts("--shift S1.i,1 --fuse S0.i,S1.i", "S1(i - 1)");
    pair.rejects("--shift S1.i,1 --fuse S0.i,S1.i --shift S0.i,1", 1, BACKWARDS);
    pair.rejects("--reverse i", 2, "could be any of S0.i, S1.i");
    let cycle = Case::new("cycle");
    cycle.accepts("--distribute j", "S0(i, j);\n  for");
    cycle.rejects("--distribute i", 1, BACKWARDS);
}

#[test]
fn contraction_is_refused_until_the_loops_are_fused() {
    let case = Case::new("staged");
    case.rejects("--contract t,0", 1, "would no longer see the value");
    case.accepts("--fuse S0.j,S1.j --contract t,0", "S0(i, j, k);\n    for");
    case.accepts("--shift S1.j,1 --fuse S0.j,S1.j --contract t,0,2 --strip-mine S0.k,8", "k_tile");
    case.rejects("--shift S1.j,1 --fuse S0.j,S1.j --contract t,0", 1, "would no longer see the value");
    case.rejects("--contract B,0", 1, "MemRef_B");
}

#[test]
fn neighbours_without_common_data_can_be_fused() {
    Case::new("apart").accepts("--fuse S0.i,S1.i", "S0(i);\n  S1(i);");
}

#[test]
fn a_skew_of_tile_loops_outlasts_later_steps() {
    let (case, tiles) = (Case::new("front"), "--skew j,i --tile i,j,16");
    case.rejects(&format!("{tiles} --interchange i_tile,j_tile --parallelize i_tile"), 1, "cannot run on threads");
    let steps = format!("{tiles} --skew j_tile,i_tile --interchange i_tile,j_tile --parallelize i_tile");
    assert!(case.accepts(&steps, "// parallel").contains("with threads"));
}
