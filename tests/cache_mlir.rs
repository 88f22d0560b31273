//! `hedra cache` on MLIR, against a plain LRU simulation of the same accesses.

mod support;

use itertools::iproduct;
use serde_json::Value;
use support::{HEDRA, shell};

fn cache(text: &str, options: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("f.mlir"), text).unwrap();
    let done = shell(folder.path(), &format!("{HEDRA} cache f.mlir {options}"));
    if done.success { Ok(done.stdout) } else { Err(done.stderr) }
}

/// Compares the accesses and misses of each line of a file with those of a trace of lines and elements of 4 bytes.
fn compare(text: &str, options: &str, trace: Vec<(u64, i64)>) {
    let (mut sets, mut expected) = (vec![Vec::new(); 4], [[0; 2]; 30]);
    for (line, element) in trace {
        let set: &mut Vec<i64> = &mut sets[element as usize / 16 % 4];
        let is_hit = set.iter().position(|own| *own == element / 16).map(|at| set.remove(at)).is_some();
        set.insert(0, element / 16);
        set.truncate(2);
        expected[line as usize] = [expected[line as usize][0] + 1, expected[line as usize][1] + u64::from(!is_hit)];
    }
    let printed = cache(text, &format!("--cache-lines 8 --associativity 2 --json {options}")).unwrap();
    let mut found = [[0; 2]; 30];
    for own in serde_json::from_str::<Value>(&printed).unwrap()["statements"].as_array().unwrap() {
        let sum = &mut found[own["line"].as_u64().unwrap() as usize];
        *sum = [sum[0] + own["accesses"].as_u64().unwrap(), sum[1] + own["misses"].as_u64().unwrap()];
    }
    assert_eq!(found, expected);
}

const VIEWS: &str = "func.func @f(%a: memref<2x8x24xf32>, %b: memref<?x16xf32>) {
  %zero = arith.constant 0.0 : f32
  %rows = memref.collapse_shape %a [[0, 1], [2]] : memref<2x8x24xf32> into memref<16x24xf32>
  %fixed = memref.cast %b : memref<?x16xf32> to memref<24x16xf32>
  %c = memref.alloc() : memref<16x16xf32>
  linalg.fill ins(%zero : f32) outs(%c : memref<16x16xf32>)
  linalg.matmul ins(%rows, %fixed : memref<16x24xf32>, memref<24x16xf32>) outs(%c : memref<16x16xf32>)
  %part = memref.subview %a[1, 2, 3] [1, 4, 8] [1, 1, 2] : memref<2x8x24xf32> to memref<4x8xf32, strided<[24, 2], offset: 243>>
  %d = memref.alloc() : memref<32xf32>
  %wide = memref.expand_shape %d [[0, 1]] output_shape [4, 8] : memref<32xf32> into memref<4x8xf32>
  memref.copy %part, %wide : memref<4x8xf32, strided<[24, 2], offset: 243>> to memref<4x8xf32>
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = [\"parallel\", \"parallel\"]} ins(%fixed : memref<24x16xf32>) outs(%rows : memref<16x24xf32>) {
  ^bb0(%in: f32, %out: f32):
    %root = math.sqrt %in : f32
    linalg.yield %root : f32
  }
  return
}
";

#[test]
fn linalg_operations_reach_memory_through_their_views() {
    let ([b, c, d], mut trace) = ([384, 768, 1024], Vec::new());
    trace.extend((0..256).map(|at| (6, c + at)));
    for (i, j, k) in iproduct!(0..16, 0..16, 0..24) {
        trace.extend([24 * i + k, b + 16 * k + j, c + 16 * i + j, c + 16 * i + j].map(|own| (7, own)));
    }
    trace.extend(iproduct!(0..4, 0..8).flat_map(|(i, j)| [(11, 243 + 24 * i + 2 * j), (11, d + 8 * i + j)]));
    trace.extend(iproduct!(0..16, 0..24).flat_map(|(i, j)| [(12, b + 16 * j + i), (12, 24 * i + j)]));
    compare(VIEWS, "--param b_dim0=24", trace.clone());
    let located =
        VIEWS.replace("memref<16x16xf32>)\n", "memref<16x16xf32>) loc(#place)\n") + "#place = loc(\"a loc(.py\":1:2)\n";
    compare(&format!("\u{feff}{}", located.replace('\n', "\r\n")), "--param b_dim0=24", trace);
}

#[test]
fn the_affine_dialect_runs_as_it_is_written() {
    let text = "func.func @f(%a: memref<32x32xf32>, %n: index) {
  affine.parallel (%t) = (1) to (min(30, symbol(%n))) step (4) {
    affine.for %i = affine_map<(t) -> (t)>(%t) to min affine_map<(t)[n] -> (t + 4, n)>(%t)[%n] {
      %half = affine.apply affine_map<(i) -> (i ceildiv 2)>(%i)
      %v = affine.load %a[%half, -%i mod 5 + 14] : memref<32x32xf32>
      affine.if affine_set<(i) : (i mod 3 == 0, i - 4 >= 0)>(%i) {
        affine.store %v, %a[%i floordiv 3, 31] : memref<32x32xf32>
      } else {
        %w = affine.vector_load %a[%i, 14] : memref<32x32xf32>, vector<4xf32>
        affine.vector_store %w, %a[0, %i] : memref<32x32xf32>, vector<4xf32>
      }
    }
  }
  return
}";
    let instance = |i: i64| {
        let vectors = (14..18).map(|lane| (9, 32 * i + lane)).chain((0..4).map(|lane| (10, i + lane)));
        let rest = if i % 3 == 0 && i >= 4 { vec![(7, 32 * (i / 3) + 31)] } else { vectors.collect() };
        [vec![(5, 32 * ((i + 1) / 2) + (-i).rem_euclid(5) + 14)], rest].concat()
    };
    compare(text, "--param n=23", (1..23).flat_map(instance).collect());
}

#[test]
fn each_operation_is_shown_with_its_rate_and_its_share() {
    let [flat, blocks] = ["memref<1024x1024xf32>", "memref<64x64x16x16xf32>"];
    let text = format!(
        "func.func @f(%a: {flat}, %b: {flat}, %c: {flat}, %x: {blocks}, %y: {blocks}, %z: {blocks}, %zero: f32) {{
linalg.fill ins(%zero : f32) outs(%c : {flat})
linalg.matmul ins(%a, %b : {flat}, {flat}) outs(%c : {flat})
linalg.mmt4d ins(%x, %y : {blocks}, {blocks}) outs(%z : {blocks})
return
}}"
    );
    let table = cache(&text, "--cache-lines 512 --associativity 8").unwrap();
    let table = table.split_whitespace().collect::<Vec<_>>().join(" ");
    let rows =
        ["6.25% 0.01% 0.01% 2 | linalg.fill", "~25.03% 99.21% 49.99% 3 | linalg.matmul", "~0.20% 0.78% 49.99% 4 |"];
    assert!(rows.iter().all(|row| table.contains(row)), "{table}");
}

#[test]
fn anything_else_gets_a_message_with_its_line() {
    let function = |body: &str| {
        format!("func.func @f(%a: memref<8xf32>, %t: tensor<8xf32>, %n: index, %x: f32) {{\n{body}\nreturn\n}}")
    };
    for (body, words) in [
        ("scf.for %i = %n to %n step %n { memref.store %x, %a[%i] : memref<8xf32> }", "`scf.for` is not modelled"),
        ("func.call @f(%a, %t, %n, %x) : (memref<8xf32>, tensor<8xf32>, index, f32) -> ()", "`func.call`"),
        ("linalg.fil ins(%x : f32) outs(%a : memref<8xf32>)", "linalg.fil"),
    ] {
        let said = cache(&function(body), "").unwrap_err();
        assert!(said.contains(words) && said.contains("f.mlir:2:"), "{said}");
    }
    let tensors = "func.func @f(%t: tensor<8xf32>, %x: f32) -> tensor<8xf32> {
%u = linalg.fill ins(%x : f32) outs(%t : tensor<8xf32>) -> tensor<8xf32>
return %u : tensor<8xf32> }";
    assert!(cache(tensors, "").is_err_and(|said| said.contains("bufferize") && said.contains("f.mlir:2:")));
    assert!(cache(VIEWS, "--param b_dim0=-1").unwrap_err().contains("negative"));
    assert!(cache(VIEWS, "").unwrap_err().contains("no value for b_dim0"));
    assert!(cache(&function(""), "").unwrap_err().contains("no operation that touches memory"));
}
