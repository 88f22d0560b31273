//! Sets the gains that the cost model predicts beside measured ones, over many nests, shapes and targets, and fits the
//! model's constants to them. `cargo bench --bench model` runs it.

#[path = "../tests/support/mod.rs"]
mod support;

use clap::Parser;
use hedra::optimize::Target;
use itertools::{Itertools, iproduct, izip};
use std::collections::BTreeMap;
use std::path::Path;
use support::{ROOT, llvm, succeed, with_hedra};
use tempfile::TempDir;

#[derive(Parser)]
struct Arguments {
    /// The flags of one target. May be given several times.
    #[arg(long, allow_hyphen_values = true, default_values = ["-O3 -march=native", "-O2"])]
    flags: Vec<String>,
    /// Print every nest and shape.
    #[arg(long)]
    all: bool,
    /// Look for better constants, in so many passes over them, and print those.
    #[arg(long, default_value_t = 0)]
    fit: u32,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// The sizes n, m and p for each form of `model/nest.h`.
#[rustfmt::skip]
const SHAPES: [&[[u32; 3]]; 6] = [
    &[[30, 30, 1], [70, 70, 1], [128, 128, 1], [200, 200, 1], [600, 600, 1], [1024, 1024, 1], [1900, 1900, 1],
      [5000, 2, 1], [3000, 5, 1], [1500, 13, 1], [400, 45, 1], [60_000, 7, 1],
      [2, 5000, 1], [5, 3000, 1], [13, 1500, 1], [45, 400, 1], [7, 60_000, 1]],
    &[[30, 30, 1], [70, 70, 1], [128, 128, 1], [200, 200, 1], [600, 600, 1], [1024, 1024, 1], [1900, 1900, 1]],
    &[[14, 14, 1], [30, 30, 1], [55, 55, 1], [90, 90, 1], [170, 170, 1], [350, 350, 1]],
    &[[14, 14, 1], [30, 30, 1], [70, 70, 1], [250, 250, 1], [5, 2000, 1], [250, 3, 1]],
    &[[10, 10, 10], [18, 18, 18], [35, 35, 35], [70, 70, 70], [128, 128, 128], [280, 280, 280],
      [3, 250, 250], [250, 3, 250], [250, 250, 3], [7, 600, 600], [600, 7, 600], [1500, 5, 5], [5, 1500, 5], [5, 5, 1500]],
    &[[25, 25, 20], [70, 70, 20], [200, 200, 20], [700, 700, 10], [1500, 1500, 6], [200, 200, 1], [1500, 1500, 1],
      [1500, 7, 10], [7, 1500, 10]],
];
const VERSIONS: usize = 2;
const PASSES: usize = 3;
/// A price has this margin for trials, which is no part of the prediction.
const MARGIN: f64 = 0.9;
/// In the fit, what the error of a time counts beside that of a gain.
const WEIGHT_OF_TIMES: f64 = 0.5;
const LOSS_OF_A_POINT: f64 = 0.1;
const LEAST_PROGRESS: f64 = 1.0;

type Constants = BTreeMap<&'static str, f64>;
/// By nest and shape, the cycles of the original and of each version.
type Cycles = BTreeMap<(String, [u32; 3]), Vec<f64>>;

struct Bench {
    flags: String,
    folder: TempDir,
    nests: Vec<(String, usize)>,
    measured: Cycles,
}

fn numbers(text: &str) -> Vec<f64> {
    text.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

fn sizes(form: usize) -> String {
    SHAPES[form].iter().flatten().join(" ")
}

impl Bench {
    fn run(&self, command: &str) -> Result<support::Output, String> {
        succeed(self.folder.path(), command)
    }

    fn compile(&self, build: i32, plugin: &str) -> Result<String, String> {
        let source = Path::new(ROOT).join("benches/model/nests.c");
        let flags = format!("{} -falign-functions=64 {plugin} -DBUILD={build}", self.flags);
        self.run(&format!("{} {flags} -c {} -o nests{build}.o", llvm("clang"), source.display()))?;
        Ok(format!("nests{build}.o"))
    }

    fn measure(flags: &str) -> Result<Bench, String> {
        let folder = tempfile::tempdir().map_err(|problem| problem.to_string())?;
        let mut bench = Bench { flags: flags.into(), folder, nests: Vec::new(), measured: Cycles::new() };
        let forced =
            |version: usize| if version > 0 { with_hedra(&[&format!("force={version}")]) } else { String::new() };
        let objects: Vec<String> =
            (0..=VERSIONS).map(|build| bench.compile(build as i32, &forced(build))).try_collect()?;
        let (clang, objects) = (llvm("clang"), objects.join(" "));
        let build = format!("{clang} -O2 -c {ROOT}/benches/model/driver.c && {clang} driver.o {objects} -lm -o timer");
        let list = bench.run(&format!("{build} && ./timer"))?.stdout;
        let nests = list.lines().filter_map(|line| line.split_once(' '));
        bench.nests = nests.filter_map(|(name, form)| Some((name.into(), form.parse().ok()?))).collect();
        for (_, (name, form)) in iproduct!(0..PASSES, bench.nests.clone()) {
            let output = bench.run(&format!("./timer {name} {}", sizes(form)))?.stdout;
            for (shape, line) in izip!(SHAPES[form], output.lines()) {
                let best = bench.measured.entry((name.clone(), *shape)).or_insert(numbers(line));
                izip!(best, numbers(line)).for_each(|(best, cycles)| *best = best.min(cycles));
            }
        }
        Ok(bench)
    }

    /// The prices of the nests that have one region with new code.
    fn predict(&self, constants: &Constants) -> Result<Cycles, String> {
        let options = constants.iter().map(|(name, value)| format!("constant={name}={value}")).collect_vec();
        let options = options.iter().map(String::as_str).chain(["predict"]).collect_vec();
        let object = self.compile(-1, &with_hedra(&options))?;
        let runs = self.nests.iter().map(|(name, form)| format!("./prices {name} {} 2>&1 >/dev/null", sizes(*form)));
        let link = format!("{} driver.o {object} -lm -o prices", llvm("clang"));
        let output = self.run(&format!("{link} && {}", runs.format(" && echo . && ")))?.stdout;
        let mut prices = Cycles::new();
        for ((name, form), lines) in izip!(&self.nests, output.split(".\n")) {
            let each = lines.lines().filter(|_| lines.lines().count() == SHAPES[*form].len());
            for (shape, line) in izip!(SHAPES[*form], each) {
                let cycles = numbers(line.split_once("cycles").map_or("", |(_, cycles)| cycles));
                let margins = [1.0].into_iter().chain([MARGIN; VERSIONS]);
                prices.insert(
                    (name.clone(), *shape),
                    izip!(cycles, margins).map(|(it, margin)| it * margin + 1.0).collect(),
                );
            }
        }
        Ok(prices)
    }
}

/// One version at one shape. The pairs are the original's cycles and its own.
struct Point {
    label: String,
    predicted: [f64; 2],
    measured: [f64; 2],
}

impl Point {
    /// The predicted and the measured one.
    fn gains(&self) -> [f64; 2] {
        [self.predicted, self.measured].map(|[original, own]| original / own)
    }

    fn error(&self) -> f64 {
        (self.gains()[0] / self.gains()[1]).ln()
    }

    /// Large errors count less than their squares, so that a few cannot bend all else.
    fn loss(&self) -> f64 {
        let soft = |error: f64| (error * error + 0.04).sqrt();
        let times = izip!(self.predicted, self.measured).map(|(predicted, measured)| soft((predicted / measured).ln()));
        soft(self.error()) + WEIGHT_OF_TIMES * times.sum::<f64>()
    }
}

fn points(bench: &Bench, prices: &Cycles) -> Vec<Point> {
    let versions = prices.iter().flat_map(|(key, prices)| (1..prices.len()).map(move |version| (key, prices, version)));
    let point = |(key @ (name, [n, m, p]), prices, version): (&(String, [u32; 3]), &Vec<f64>, usize)| Point {
        label: format!("{name} {n} {m} {p} version {version}"),
        predicted: [prices[0], prices[version]],
        measured: [bench.measured[key][0], bench.measured[key][version]],
    };
    versions.map(point).collect()
}

fn report(bench: &Bench, constants: &Constants, prints_all: bool) -> Result<(), String> {
    let prices = bench.predict(constants)?;
    let points = points(bench, &prices);
    for point @ Point { label, predicted, measured } in points.iter().filter(|_| prints_all) {
        let [expected, real] = point.gains();
        println!("{label:48} {expected:6.2}x predicted, {real:6.2}x measured; cycles {predicted:.0?}, {measured:.0?}");
    }
    let errors = points.iter().map(|point| point.error().abs().exp()).sorted_by(f64::total_cmp).collect_vec();
    let within = |factor: f64| 100 * errors.iter().filter(|error| **error <= factor).count() / errors.len();
    let cheapest = |cycles: &[f64]| cycles.iter().position_min_by(|a, b| a.total_cmp(b)).unwrap_or(0);
    let gain = |pick: &dyn Fn(&[f64], &[f64]) -> usize| {
        let each = prices.iter().map(|(key, prices)| (prices, &bench.measured[key][..prices.len()]));
        each.map(|(prices, measured)| measured[0] / measured[pick(prices, measured)]).collect_vec()
    };
    let with_margin = |prices: &[f64]| [&[MARGIN * prices[0]], &prices[1..]].concat();
    let (chosen, best) = (gain(&|prices, _| cheapest(&with_margin(prices))), gain(&|_, measured| cheapest(measured)));
    let mean = |gains: &[f64]| (gains.iter().map(|gain| gain.ln()).sum::<f64>() / gains.len() as f64).exp();
    println!(
        "{}: {} predictions, off by {:.2}x at the median; {}% within 1.5x, {}% within 2x. By price alone, {} shapes gain \
         {:.2}x of a possible {:.2}x, and {} fall below 0.9x",
        bench.flags,
        points.len(),
        errors[errors.len() / 2],
        within(1.5),
        within(2.0),
        chosen.len(),
        mean(&chosen),
        mean(&best),
        chosen.iter().filter(|gain| **gain < 0.9).count(),
    );
    Ok(())
}

/// Moves one constant at a time while that helps, in smaller steps on each pass.
fn fit(benches: &[Bench], mut constants: Constants, passes: u32) -> Result<Constants, String> {
    let losses = |constants: &Constants| {
        let one = |bench: &Bench| Ok::<_, String>(points(bench, &bench.predict(constants)?));
        let all: Vec<Vec<Point>> = std::thread::scope(|scope| {
            let running = benches.iter().map(|bench| scope.spawn(|| one(bench))).collect_vec();
            running.into_iter().map(|thread| thread.join().expect("no thread panics")).try_collect()
        })?;
        let each = all.iter().enumerate().flat_map(|(at, points)| points.iter().map(move |point| (at, point)));
        Ok::<BTreeMap<_, _>, String>(each.map(|(at, point)| ((at, point.label.clone()), point.loss())).collect())
    };
    let mut best = losses(&constants)?;
    for (pass, name, sign) in iproduct!(1..=passes, constants.keys().copied().collect_vec(), [1.0_f64, -1.0]) {
        loop {
            let mut trial = constants.clone();
            trial.entry(name).and_modify(|value| *value *= (sign * 0.5 / f64::from(pass)).exp());
            let own = losses(&trial)?;
            // Other constants may take a version away, which must not pass for a better prediction.
            let change: f64 =
                best.iter().map(|(key, loss)| own.get(key).map_or(LOSS_OF_A_POINT, |own| own - loss)).sum();
            if change > -LEAST_PROGRESS {
                break;
            }
            (constants, best) = (trial, own);
        }
    }
    Ok(constants)
}

fn main() -> Result<(), String> {
    let arguments = Arguments::parse();
    let benches: Vec<Bench> = arguments.flags.iter().map(|flags| Bench::measure(flags)).try_collect()?;
    let mut constants: Constants =
        Target::new("", 0, 0).fitted.by_name().into_iter().map(|(name, value)| (name, *value)).collect();
    if arguments.fit > 0 {
        benches.iter().try_for_each(|bench| report(bench, &constants, false))?;
        constants = fit(&benches, constants, arguments.fit)?;
        constants.iter().for_each(|(name, value)| println!("{name} = {value:.3},"));
    }
    benches.iter().try_for_each(|bench| report(bench, &constants, arguments.all))
}
