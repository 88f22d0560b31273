//! One instruction of PTX as C, after NVIDIA's "Parallel Thread Execution ISA". A register holds 64 bits of any type.
//! What would not give the CPU's bits is refused: approximations, flushing, and arithmetic that `ptxas` may fuse.

use crate::translate::Names;

pub struct Instruction<'a> {
    text: &'a str,
    parts: Vec<&'a str>,
    /// Each is a list, of several if it stands in braces.
    operands: Vec<Vec<&'a str>>,
    names: &'a mut Names,
}

fn bits_of(ty: &str) -> u32 {
    ty[1..].parse().unwrap_or(1)
}

fn is_real(ty: &str) -> bool {
    ty.starts_with('f')
}

fn doubled(ty: &str) -> String {
    format!("{}{}", &ty[..1], 2 * bits_of(ty))
}

fn comparison(kind: &str, a: &str, b: &str) -> Option<String> {
    let unordered = format!("({a} != {a} || {b} != {b})");
    Some(match kind {
        "eq" => format!("{a} == {b}"),
        "ne" => format!("({a} < {b} || {a} > {b})"),
        "lt" | "lo" => format!("{a} < {b}"),
        "le" | "ls" => format!("{a} <= {b}"),
        "gt" | "hi" => format!("{a} > {b}"),
        "ge" | "hs" => format!("{a} >= {b}"),
        "nan" => unordered,
        "num" => format!("!{unordered}"),
        _ => format!("({unordered} || {})", comparison(kind.strip_suffix('u')?, a, b)?),
    })
}

impl<'a> Instruction<'a> {
    pub fn new(text: &'a str, names: &'a mut Names) -> Self {
        let (opcode, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        let list = |text: &'a str| text.split(',').map(str::trim).filter(|it| !it.is_empty());
        let operands = rest.split(['{', '}']).enumerate().flat_map(|(at, piece)| match at % 2 {
            0 => list(piece).map(|operand| vec![operand]).collect(),
            _ => vec![list(piece).collect()],
        });
        Instruction { text, parts: opcode.split('.').collect(), operands: operands.collect(), names }
    }

    fn typed(&mut self, operand: &str, ty: &str) -> String {
        let bits = self.names.bits(operand);
        match ty {
            "pred" => format!("({bits} & 1)"),
            _ if is_real(ty) => format!("{ty}_of({bits})"),
            _ => format!("(({ty}){bits})"),
        }
    }

    fn read(&mut self, at: usize, ty: &str) -> String {
        self.operands.get(at).map(|list| list[0]).map_or(String::new(), |operand| self.typed(operand, ty))
    }

    fn write(&mut self, operand: &str, ty: &str, value: &str) -> String {
        let register = self.names.register(operand);
        match ty {
            "pred" => format!("{register} = ({value}) & 1;"),
            _ if is_real(ty) => format!("{register} = of_{ty}({value});"),
            _ => format!("{register} = ({ty})({value});"),
        }
    }

    fn access(&mut self, ty: &str) -> String {
        let is_load = self.parts[0] == "ld";
        let (registers, place) = (self.operands[!is_load as usize].clone(), self.operands[is_load as usize][0]);
        let place = place.trim_matches(['[', ']']);
        let (base, offset) = place.split_once('+').unwrap_or((place, "0"));
        let mut cells = format!("{} + {offset}", self.names.bits(base));
        if self.parts[1] != "param" {
            cells = format!("at(t, {cells}, {} * sizeof *cells)", registers.len());
        }
        let moves = registers.iter().enumerate().map(|(at, register)| match is_load {
            true => self.write(register, ty, &format!("cells[{at}]")),
            false => format!("cells[{at}] = {};", self.typed(register, ty)),
        });
        format!("{ty} *cells = (void *)({cells}); {}", moves.collect::<String>())
    }

    /// A move that joins registers, or splits one.
    fn repack(&mut self, ty: &str) -> String {
        let (to, from) = (self.operands[0].clone(), self.operands[1].clone());
        let width = bits_of(ty) as usize / to.len().max(from.len());
        let part = format!("u{width}");
        let pieces = from.iter().enumerate().map(|(at, operand)| match from.len() {
            1 => self.typed(operand, ty),
            _ => format!("(u64){} << {}", self.typed(operand, &part), at * width),
        });
        let whole = format!("u64 whole = {};", pieces.collect::<Vec<_>>().join(" | "));
        let part = if to.len() == 1 { ty } else { &part };
        to.iter()
            .enumerate()
            .fold(whole, |code, (at, it)| code + &self.write(it, part, &format!("whole >> {}", at * width)))
    }

    fn conversion(&mut self, rounding: &[&str], to: &str, from: &str) -> Option<String> {
        let value = self.read(1, from);
        let whole = match rounding {
            [] | ["rn"] => return Some(value),
            ["rzi"] => format!("trunc({value})"),
            ["rni"] => format!("nearbyint({value})"),
            ["rmi"] => format!("floor({value})"),
            ["rpi"] => format!("ceil({value})"),
            _ => return None,
        };
        let bits = bits_of(to);
        Some(match &to[..1] {
            "f" => whole,
            "s" => format!("saturated({whole}, INT{bits}_MIN, INT{bits}_MAX)"),
            _ => format!("saturated({whole}, 0, UINT{bits}_MAX)"),
        })
    }

    fn real(&mut self, operation: &[&str], ty: &str) -> Option<String> {
        let ([a, b, c], suffix) = ([1, 2, 3].map(|at| self.read(at, ty)), if ty == "f32" { "f" } else { "" });
        Some(match operation {
            ["add", "rn"] => format!("{a} + {b}"),
            ["sub", "rn"] => format!("{a} - {b}"),
            ["mul", "rn"] => format!("{a} * {b}"),
            ["div", "rn"] => format!("{a} / {b}"),
            ["rcp", "rn"] => format!("1 / {a}"),
            ["fma", "rn"] => format!("fma{suffix}({a}, {b}, {c})"),
            ["sqrt", "rn"] => format!("sqrt{suffix}({a})"),
            ["neg"] => format!("-{a}"),
            ["abs"] => format!("fabs{suffix}({a})"),
            ["copysign"] => format!("copysign{suffix}({b}, {a})"),
            ["min"] => format!("smaller({a}, {b})"),
            ["max"] => format!("larger({a}, {b})"),
            ["min", "NaN"] => format!("isunordered({a}, {b}) ? NAN : smaller({a}, {b})"),
            ["max", "NaN"] => format!("isunordered({a}, {b}) ? NAN : larger({a}, {b})"),
            _ => return None,
        })
    }

    fn whole(&mut self, operation: &[&str], ty: &str) -> Option<String> {
        let ([a, b, c], bits) = ([1, 2, 3].map(|at| self.read(at, ty)), bits_of(ty));
        let [second, third] = [2, 3].map(|at| self.read(at, "u32"));
        Some(match operation {
            ["add"] => format!("{a} + {b}"),
            ["sub"] => format!("{a} - {b}"),
            ["mul", "lo"] => format!("{a} * {b}"),
            ["mad", "lo"] => format!("{a} * {b} + {c}"),
            ["mul", "hi"] => format!("({}){a} * {b} >> {bits}", doubled(ty)),
            ["mul", "wide"] => format!("({}){a} * {b}", doubled(ty)),
            ["mad", "wide"] => format!("({}){a} * {b} + {}", doubled(ty), self.read(3, &doubled(ty))),
            // A GPU does not trap.
            ["div"] => format!("{b} ? (s128){a} / {b} : -1"),
            ["rem"] => format!("{b} ? (s128){a} % {b} : -1"),
            ["neg"] => format!("-{a}"),
            ["abs"] => format!("{a} < 0 ? -{a} : {a}"),
            ["min"] => format!("{a} < {b} ? {a} : {b}"),
            ["max"] => format!("{a} > {b} ? {a} : {b}"),
            ["and"] => format!("{a} & {b}"),
            ["or"] => format!("{a} | {b}"),
            ["xor"] => format!("{a} ^ {b}"),
            ["not"] => format!("~{a}"),
            ["shl"] => format!("{second} < {bits} ? (u64){a} << {second} : 0"),
            ["shr"] => format!("(s128){a} >> ({second} < {bits} ? {second} : {bits})"),
            ["shf", "l", "wrap"] => format!("((u64){b} << 32 | {a}) << ({third} & 31) >> 32"),
            ["shf", "r", "wrap"] => format!("((u64){b} << 32 | {a}) >> ({third} & 31)"),
            ["bfe"] => format!("field({a}, {second}, {third}, {})", ty.starts_with('s') as u8),
            ["prmt"] => format!("permuted({a}, {b}, {c})"),
            ["popc"] => format!("__builtin_popcountll({a})"),
            ["clz"] => format!("leading_zeros({a}, {bits})"),
            ["brev"] => format!("reversed({a}, {bits})"),
            _ => return None,
        })
    }

    fn translated(&mut self) -> Option<String> {
        let parts = self.parts.clone();
        let (ty, value): (String, String) = match parts[..] {
            ["ret"] => return Some("return ENDED;".into()),
            ["bra"] | ["bra", "uni"] => return Some(format!("goto {};", self.operands[0][0])),
            ["ld" | "st", .., ty] => return Some(self.access(ty)),
            ["mov", ty] if self.operands.iter().any(|list| list.len() > 1) => return Some(self.repack(ty)),
            ["mov", ty] | ["cvta", .., ty] => (ty.into(), self.read(1, ty)),
            ["selp", ty] => {
                (ty.into(), format!("{} ? {} : {}", self.read(3, "pred"), self.read(1, ty), self.read(2, ty)))
            }
            ["setp", kind, ty] => ("pred".into(), comparison(kind, &self.read(1, ty), &self.read(2, ty))?),
            ["cvt", ref rounding @ .., to, from] => (to.into(), self.conversion(rounding, to, from)?),
            [ref operation @ .., ty] if is_real(ty) => (ty.into(), self.real(operation, ty)?),
            [name, "wide", ty] => (doubled(ty), self.whole(&[name, "wide"], ty)?),
            [ref operation @ .., ty] => (ty.into(), self.whole(operation, ty)?),
            [] => return None,
        };
        Some(self.write(self.operands[0][0], &ty, &value))
    }

    pub fn in_c(mut self) -> String {
        let code = self.translated();
        crate::require(code.is_some(), &format!("it does not take `{}`", self.text));
        code.unwrap_or_default()
    }
}
