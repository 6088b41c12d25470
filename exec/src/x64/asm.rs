//! A buffer of encoded instructions, with labels.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

/// A place in the code that jumps and calls can name before it is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(usize);

/// Assembles position-independent code. The first error is kept for [`finish`](Self::finish).
pub struct Asm {
    encoder: Encoder,
    len: usize,
    labels: Vec<Option<usize>>,
    /// The end of each instruction whose last four bytes are the distance to a label.
    references: Vec<(usize, Label)>,
    error: Option<String>,
}

impl Default for Asm {
    fn default() -> Self {
        Self::new()
    }
}

impl Asm {
    /// An empty buffer.
    pub fn new() -> Self {
        let encoder = Encoder::new(64);
        Self { encoder, len: 0, labels: Vec::new(), references: Vec::new(), error: None }
    }

    /// The memory operand `[rsp + offset]`.
    pub fn stack(offset: i32) -> MemoryOperand {
        MemoryOperand::with_base_displ(Register::RSP, offset.into())
    }

    /// Where the next instruction starts.
    pub fn offset(&self) -> usize {
        self.len
    }

    /// Appends what one of the `Instruction::with` constructors returned.
    pub fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        match instruction.and_then(|it| self.encoder.encode(&it, self.len as u64)) {
            Ok(len) => self.len += len,
            Err(error) => self.fail(error.to_string()),
        }
    }

    /// Appends an instruction that has no operands.
    pub fn bare(&mut self, code: Code) {
        self.emit(Ok(Instruction::with(code)));
    }

    /// A new label, to be bound once.
    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() - 1)
    }

    /// Puts `label` at the next instruction.
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = Some(self.len);
    }

    /// Appends a jump, conditional jump or call to `label`. `code` is one of the `rel32_64` forms.
    pub fn branch(&mut self, code: Code, label: Label) {
        self.emit(Instruction::with_branch(code, self.len as u64));
        self.references.push((self.len, label));
    }

    /// Why the first instruction that had no encoding had none.
    pub(crate) fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    pub(crate) fn fail(&mut self, error: String) {
        self.error.get_or_insert(error);
    }

    /// The bytes, or why some instruction has no encoding.
    pub fn finish(mut self) -> Result<Vec<u8>, String> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let mut bytes = self.encoder.take_buffer();
        for (end, label) in self.references {
            let target = self.labels[label.0].ok_or("a label is never bound")?;
            let distance = i32::try_from(target as i64 - end as i64)
                .map_err(|_| "the code is larger than 2 GiB")?;
            bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
        }
        Ok(bytes)
    }
}
