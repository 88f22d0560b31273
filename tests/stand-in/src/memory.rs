//! The device's memory. Its addresses are none of the host's, and it starts out as rubbish.

use crate::require;
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const CAPACITY: usize = 4 << 30;
/// Allocations lie this far apart, from an address on that no x86 or Arm process can map.
const SPACING: u64 = 1 << 36;
static NEXT: AtomicU64 = AtomicU64::new(0x00d0 << 48);

/// As `struct Allocation` in `device.h`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Allocation {
    start: u64,
    bytes: u64,
    cells: *mut u8,
}

// Hedra's threads share no device memory, so one that reaches another's is at fault.
thread_local!(static OWN: RefCell<Vec<(u64, Vec<u8>)>> = const { RefCell::new(Vec::new()) });

pub fn allocate(bytes: usize) -> Option<u64> {
    require(bytes > 0, "an allocation has no bytes");
    let (cells, start) = ((bytes <= CAPACITY).then(|| vec![0xa5; bytes])?, NEXT.fetch_add(SPACING, Relaxed));
    OWN.with_borrow_mut(|own| own.push((start, cells)));
    Some(start)
}

pub fn free(start: u64) {
    let freed = OWN.with_borrow_mut(|own| own.extract_if(.., |it| it.0 == start).count());
    require(freed == 1, "that address is no allocation's");
}

pub fn is_all_freed() -> bool {
    OWN.with_borrow(Vec::is_empty)
}

pub fn allocations() -> Vec<Allocation> {
    let described = |(start, cells): &mut (u64, Vec<u8>)| Allocation {
        start: *start,
        bytes: cells.len() as u64,
        cells: cells.as_mut_ptr(),
    };
    OWN.with_borrow_mut(|own| own.iter_mut().map(described).collect())
}

/// Where some of the device's bytes really are.
pub fn cells(address: u64, bytes: usize) -> *mut u8 {
    let holder =
        allocations().into_iter().find(|it| it.start <= address && address + bytes as u64 <= it.start + it.bytes);
    require(holder.is_some(), "a copy leaves its allocation");
    holder.map_or(std::ptr::null_mut(), |it| it.cells.wrapping_add((address - it.start) as usize))
}
