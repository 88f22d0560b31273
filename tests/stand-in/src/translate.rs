//! From the PTX that LLVM prints to C: declarations, labels and names.

use crate::instruction::Instruction;
use std::collections::HashMap;

/// What the names of one kernel stand for.
#[derive(Default)]
pub struct Names {
    registers: HashMap<String, usize>,
    /// Addresses of variables, as C.
    variables: HashMap<String, String>,
    shared_bytes: u64,
    local_bytes: u64,
}

impl Names {
    pub fn register(&mut self, name: &str) -> String {
        let next = self.registers.len();
        format!("r[{}]", self.registers.entry(name.into()).or_insert(next))
    }

    /// The bits of an operand.
    pub fn bits(&mut self, operand: &str) -> String {
        match operand {
            "%tid.x" => "t->number".into(),
            "%ctaid.x" => "t->block".into(),
            _ if operand.starts_with("0f") || operand.starts_with("0d") => format!("0x{}ull", &operand[2..]),
            _ if operand.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => {
                format!("({}ull)", operand.trim_end_matches('U'))
            }
            _ if operand.starts_with('!') => format!("!{}", self.bits(&operand[1..])),
            _ => self.variables.get(operand).cloned().unwrap_or_else(|| self.register(operand)),
        }
    }

    /// Takes `name[bytes]`.
    fn declare(&mut self, space: &str, variable: &str) {
        let (name, bytes) = variable.trim_end_matches(']').split_once('[').unwrap_or((variable, "8"));
        let (base, used) = match space {
            ".shared" => ("SHARED", &mut self.shared_bytes),
            _ => ("LOCAL", &mut self.local_bytes),
        };
        let offset = used.next_multiple_of(16);
        *used = offset + bytes.parse::<u64>().expect("a size");
        self.variables.insert(name.into(), format!("({base} + {offset})"));
    }
}

fn kernel(common: &str, text: &str) -> String {
    let (name, rest) = text.split_once('(').expect("a kernel's name");
    let (parameters, body) = rest.split_once(')').expect("a kernel's parameters");
    let (mut names, mut code, mut barriers, mut most_threads) = (Names::default(), String::new(), 0, "1024");
    for (at, parameter) in parameters.split(',').filter_map(|it| it.split_whitespace().last()).enumerate() {
        names.variables.insert(parameter.into(), format!("(u64)t->launch->arguments[{at}]"));
    }
    let lines = common.lines().chain(body.lines()).map(|line| line.split("//").next().unwrap_or("").trim());
    for line in lines.flat_map(|line| line.split(';')).map(|it| it.trim_start_matches(['{', '}', ' ', '\t'])) {
        let words: Vec<&str> = line.split([' ', '\t', ',']).filter(|word| !word.is_empty()).collect();
        match words[..] {
            [".maxntid", threads, ..] => most_threads = threads,
            [space @ (".shared" | ".local"), .., variable] => names.declare(space, variable),
            [] | [".reg" | ".version" | ".target" | ".address_size" | ".visible" | ".pragma" | ".minnctapersm", ..] => {
            }
            [label] if label.ends_with(':') => code += &format!("{label};\n"),
            ["bar.sync", "0"] => {
                barriers += 1;
                code += &format!("return {barriers}; case {barriers}:;\n");
            }
            [test, ..] if test.starts_with('@') => {
                let guarded = Instruction::new(line[test.len()..].trim(), &mut names).in_c();
                code += &format!("if ({}) {{ {guarded} }}\n", names.bits(&test[1..]));
            }
            _ => code += &format!("{{ {} }}\n", Instruction::new(line, &mut names).in_c()),
        }
    }
    let sizes = format!("{most_threads}, {}, {}, {}", names.registers.len() + 1, names.shared_bytes, names.local_bytes);
    format!(
        "static int step_{name}(struct Thread *t) {{\nregister u64 *r = t->registers;\nswitch (t->barrier) {{ case 0:;\n{code}}}\n\
         return ENDED;\n}}\nvoid {name}(const struct Launch *launch) {{ run(launch, step_{name}, {sizes}); }}\n"
    )
}

pub fn module(ptx: &str) -> String {
    let mut parts = ptx.split(".entry ");
    let common = parts.next().unwrap_or("");
    parts.map(|text| kernel(common, text)).collect()
}
