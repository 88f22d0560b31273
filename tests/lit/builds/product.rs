#[inline(never)]
fn product(n: usize, c: &mut [f64], a: &[f64], b: &[f64]) {
    for i in 0..n {
        for j in 0..n {
            for k in 0..n {
                c[i * n + j] += a[i * n + k] * b[k * n + j];
            }
        }
    }
}

fn main() {
    let n: usize = std::env::args().nth(1).map_or(100, |size| size.parse().unwrap());
    let a: Vec<f64> = (0..n * n).map(|at| 1.0 / (at + 1) as f64).collect();
    let (mut c, start) = (vec![0.0; n * n], std::time::Instant::now());
    product(n, &mut c, &a, &a);
    eprintln!("time: {}", start.elapsed().as_secs_f64());
    println!("{:x}", c.iter().fold(0, |sum: u64, cell| sum.rotate_left(5) ^ cell.to_bits()));
}
