//! Whole pages from the kernel, for data and for code.
#![allow(unsafe_code, reason = "code and memory shared with a child need their own mappings")]

use std::{io, ops, ptr, slice};

const PAGE: usize = 4096;

/// Zeroed, writable pages between two inaccessible ones. A page costs memory once it is touched.
#[derive(Debug)]
pub struct Pages {
    /// The first byte after the lower guard page.
    start: *mut u8,
    len: usize,
}

// SAFETY: the mapping is owned like a `Box<[u8]>`, and no thread is special to it.
unsafe impl Send for Pages {}
// SAFETY: shared references only read.
unsafe impl Sync for Pages {}

impl Pages {
    /// At least `len` bytes, of which a child process gets a copy.
    pub fn private(len: usize) -> io::Result<Self> {
        Self::map(len, libc::MAP_PRIVATE)
    }

    /// At least `len` bytes that this process and the children it starts later all see.
    pub fn shared(len: usize) -> io::Result<Self> {
        Self::map(len, libc::MAP_SHARED)
    }

    fn map(len: usize, sharing: i32) -> io::Result<Self> {
        let len = len.checked_next_multiple_of(PAGE).filter(|&len| len < isize::MAX as usize);
        let len = len.ok_or(io::ErrorKind::OutOfMemory)?;
        let flags = sharing | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping at an address of the kernel's choice aliases nothing.
        let base = unsafe { libc::mmap(ptr::null_mut(), len + 2 * PAGE, 0, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let mut pages = Self { start: base.cast::<u8>().wrapping_add(PAGE), len };
        pages.protect(0, libc::PROT_READ | libc::PROT_WRITE)?;
        Ok(pages)
    }

    /// Sets the access to the pages from byte `from` on.
    fn protect(&mut self, from: usize, access: i32) -> io::Result<()> {
        // SAFETY: the range is this mapping's, and nothing borrows it.
        match unsafe { libc::mprotect(self.start.add(from).cast(), self.len - from, access) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl ops::Deref for Pages {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are mapped, initialized and readable until `self` is dropped.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }
}

impl ops::DerefMut for Pages {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above. They are writable unless an `Executable` owns them, which only reads.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the range that `map` got, and nothing borrows it.
        unsafe { libc::munmap(self.start.wrapping_sub(PAGE).cast(), self.len + 2 * PAGE) };
    }
}

/// Machine code on pages that can be executed and no longer written.
#[derive(Debug)]
pub struct Executable {
    pages: Pages,
    /// How many bytes before the code stay writable.
    data: usize,
}

impl Executable {
    /// Copies `code` to new pages. This does not use the heap, so a child process may do it.
    pub fn new(code: &[u8]) -> io::Result<Self> {
        Self::after_data(0, code)
    }

    /// The same, just after `data` bytes, in whole pages, that can be written and not executed.
    pub(crate) fn after_data(data: usize, code: &[u8]) -> io::Result<Self> {
        const BREAKPOINT: u8 = 0xcc;
        let mut pages = Pages::private(data + code.len())?;
        let (used, rest) = pages[data..].split_at_mut(code.len());
        used.copy_from_slice(code);
        rest.fill(BREAKPOINT);
        pages.protect(data, libc::PROT_READ | libc::PROT_EXEC)?;
        Ok(Self { pages, data })
    }

    /// The first of the writable bytes.
    pub(crate) fn data(&self) -> *mut u8 {
        self.pages.start
    }

    /// The address of the code's byte number `offset`.
    pub fn address(&self, offset: usize) -> *const u8 {
        assert!(offset <= self.pages.len - self.data, "the offset is past the code");
        self.pages.start.wrapping_add(self.data + offset)
    }
}
