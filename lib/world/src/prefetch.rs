//! Asks the processor for memory that will soon be read, without waiting for it. A wrong address does no harm.

const LINE_BYTES: usize = 64;

/// The first `BYTES` from this address.
#[inline(always)]
pub fn prefetch_start<const BYTES: usize>(start: *const impl ?Sized) {
    prefetch_bytes(start.cast(), BYTES);
}

#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_bytes(std::ptr::from_ref(value).cast(), size_of::<T>());
}

/// An entry of a slab, given another with its key. The slab itself would wait for it, to see whether it is vacant.
#[inline(always)]
pub fn prefetch_entry<T>((known_key, known): (usize, &T), key: usize) {
    prefetch_bytes(std::ptr::from_ref(known).wrapping_add(key).wrapping_sub(known_key).cast(), size_of::<T>());
}

#[inline(always)]
fn prefetch_bytes(start: *const u8, bytes: usize) {
    for line in 0..bytes / LINE_BYTES + 1 {
        branches::prefetch_read_data::<u8, 0>(start.wrapping_add(line * LINE_BYTES));
    }
}
