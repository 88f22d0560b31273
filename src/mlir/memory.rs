//! Memrefs as views of buffers, and a shape for each buffer in which the subscripts of all its views are affine.

use super::generic::{bracketed, items};
use super::index::Index;
use itertools::Itertools;

/// A memref's type. `None` stands for `?`.
pub struct Type {
    pub sizes: Vec<Option<i64>>,
    /// The strides and the offset, unless the layout is the usual one.
    pub layout: Option<(Vec<Option<i64>>, Option<i64>)>,
    pub element_bytes: i64,
}

/// The sizes of a shaped type, and the type of its elements.
fn shape(mut text: &str) -> (Vec<Option<i64>>, &str) {
    let mut sizes = Vec::new();
    while let Some((size, rest)) = text.split_once('x').filter(|own| own.0 == "?" || own.0.parse::<i64>().is_ok()) {
        (text, ()) = (rest, sizes.push(size.parse().ok()));
    }
    (sizes, text)
}

pub fn bytes_of(r#type: &str) -> Option<i64> {
    let (sizes, element) = shape(bracketed(r#type).0);
    match r#type.split('<').next()? {
        "index" => Some(8),
        "complex" => Some(2 * bytes_of(element)?),
        "vector" => sizes.into_iter().try_fold(bytes_of(element)?, |bytes, size| bytes.checked_mul(size?)),
        scalar => {
            let digits = scalar.trim_start_matches(['b', 'f', 'i', 's', 't', 'u']).split('E').next()?;
            Some(u32::from(digits.parse::<u16>().ok()?).div_ceil(8).next_power_of_two().into())
        }
    }
}

impl Type {
    /// `None` unless it is a memref with a rank, a strided layout and elements of a known size.
    pub fn parse(text: &str) -> Option<Type> {
        let parts = items(bracketed(text.strip_prefix("memref")?).0);
        let (sizes, element) = shape(parts.first()?);
        let layout = match parts.get(1) {
            Some(layout) if layout.starts_with("affine_map") => return None,
            Some(layout) if layout.starts_with("strided") => {
                let (strides, offset) = bracketed(bracketed(layout).0);
                let offset = offset.split_once(": ").map_or(Some(0), |own| own.1.parse().ok());
                Some((items(strides).iter().map(|own| own.parse().ok()).collect(), offset))
            }
            _ => None,
        };
        Some(Type { sizes, layout, element_bytes: bytes_of(element)? })
    }
}

/// The strides of a dense block whose last elements are `last` apart.
pub fn dense_strides(sizes: &[i64], last: i64) -> Vec<i64> {
    let stride = |dim: usize| sizes[dim + 1..].iter().fold(last, |all, size| all.saturating_mul(*size.max(&1)));
    (0..sizes.len()).map(stride).collect()
}

/// A place in a buffer, as a sum of indices times strides in elements.
pub type Offset = Vec<(Index, i64)>;

#[derive(Clone)]
pub struct Dimension {
    pub size: Option<Index>,
    pub stride: i64,
}

#[derive(Clone)]
pub struct View {
    pub buffer: usize,
    /// `None` if data decide it.
    pub offset: Option<Offset>,
    pub dimensions: Vec<Dimension>,
}

impl View {
    /// The place of an element, and whether that is a guess: what data decide is taken to be 0.
    pub fn element(&self, subscripts: &[Option<Index>]) -> (Offset, bool) {
        let known = subscripts.iter().zip(&self.dimensions).filter_map(|(at, own)| Some((at.clone()?, own.stride)));
        let offset = self.offset.iter().flatten().cloned().chain(known).collect();
        (offset, self.offset.is_none() || subscripts.contains(&None))
    }
}

pub struct Buffer {
    pub name: String,
    pub elements: i64,
    pub element_bytes: i64,
    /// The strides of its dimensions but the last, from the greatest. Each is a multiple of the next.
    rows: Vec<i64>,
}

impl Buffer {
    pub fn new(name: String, elements: i64, element_bytes: i64, strides: &[i64]) -> Buffer {
        let mut rows = strides.iter().copied().filter(|own| *own > 1 && elements % own == 0).sorted().collect_vec();
        rows.dedup_by(|next, kept| next == kept || *next % *kept != 0);
        rows.reverse();
        Buffer { name, elements, element_bytes, rows }
    }

    /// Merges the dimensions that a view runs across.
    pub fn admit(&mut self, view: &View) {
        for Dimension { size, stride } in &view.dimensions {
            let steps = size.as_ref().and_then(Index::constant).map_or(1, |size| size.saturating_sub(1));
            self.rows.retain(|row| stride % row == 0 || stride.saturating_mul(steps).saturating_abs() < *row);
        }
    }

    pub fn sizes(&self) -> Vec<i64> {
        let strides = [self.elements].into_iter().chain(self.rows.iter().copied()).chain([1]);
        strides.tuple_windows().map(|(outer, inner)| outer / inner).collect()
    }

    pub fn subscripts(&self, offset: &Offset) -> Option<Vec<Index>> {
        let mut subscripts = vec![Index::default(); self.rows.len() + 1];
        for (index, stride) in offset {
            let (dim, row) = self.rows.iter().chain(&[1]).find_position(|row| stride % **row == 0)?;
            subscripts[dim] = subscripts[dim].clone().plus(index, stride / row)?;
        }
        Some(subscripts)
    }
}
