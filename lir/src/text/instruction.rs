//! Reading instructions and their operands.

use super::cursor::{Parsed, quote};
use super::function::{Reader, Stage};
use super::quoting::unquote;
use crate::isa::{Op, number::number};
use crate::limits::MAX_INSTS;
use crate::spelling::{CLAUSES, is_bare_input};
use crate::{
    Attributes, Block, Clobber, Inst, Literal, Location, Opcode, Operand, Place, Policy, Reg,
    RegKind, RegSet, Root, Safepoint, Set, Value,
};
use alloc::{format, string::String};

impl<'a> Reader<'a> {
    /// Reads an instruction or a phi.
    #[inline]
    pub fn instruction(&mut self, block: Block, start: usize) -> Parsed<()> {
        let inst = self.next_inst();
        self.operands.clear();
        if self.cursor.at_numbered(b'v') {
            self.list(|this| this.operand(inst, Self::output))?;
            if !self.cursor.eat(b'=') {
                return Err(self.cursor.expected("`,` or `=`"));
            }
        }
        if self.cursor.eat_word("phi") {
            return self.phi(block, start);
        }
        let opcode = self.opcode()?;
        self.enter(Stage::Insts)?;
        if inst.index() == MAX_INSTS {
            let message = format!("a function has at most {MAX_INSTS} instructions");
            return Err(self.cursor.error_at(start, message));
        }
        self.builder.inst(block, opcode).operands(self.operands.iter().map(|&(op, _)| op));
        if self.at_input() {
            self.list(|this| this.input_or_literal(inst, opcode))?;
        }
        if !self.cursor.at_line_end() {
            if self.cursor.byte(0) != b'-' {
                self.clauses(inst)?;
            }
            self.successors(block)?;
        }
        if let Some(allocation) = &mut self.allocation {
            allocation.set_locations(inst, self.operands.iter().map(|&(_, location)| location));
        }
        self.mark(Place::Inst(inst), start);
        Ok(())
    }

    /// Moves on to `stage`, unless the block has ended.
    #[inline]
    pub fn enter(&mut self, stage: Stage) -> Parsed<()> {
        if let Stage::Terminated(arrow) = self.stage {
            let message = "only a block's last line has successors, but this block goes on";
            return Err(self.cursor.error_at(arrow, message));
        }
        self.stage = stage;
        Ok(())
    }

    #[inline]
    fn opcode(&mut self) -> Parsed<Opcode<'a>> {
        if self.cursor.byte(0) == b'"' {
            return self.cursor.quoted().map(Opcode::Opaque);
        }
        let (start, name) = (self.cursor.at(), self.cursor.peek_name());
        if name.is_empty() {
            return Err(self.cursor.expected("an opcode"));
        }
        self.cursor.advance(name.len());
        if let Some((op, cond)) = Op::parse(name) {
            return Ok(Opcode::Executable(op, cond));
        }
        let message = match name {
            "set" | "cmp" | "guard" => format!("`{name}` needs a condition, as in `{name}.lt`"),
            "function" | "machine" => "the function above has no closing `}`".into(),
            "label" | "derived" | "hint" => format!("`{name}` goes before the first block"),
            _ => format!("unknown opcode {}: an opaque one goes in double quotes", quote(name)),
        };
        Err(self.cursor.error_at(start, message))
    }

    /// Reads one or more items, with commas between them.
    #[inline]
    pub fn list(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        loop {
            item(self)?;
            if !self.cursor.eat(b',') {
                return Ok(());
            }
        }
    }

    /// Reads any number of items and the closing parenthesis.
    #[inline]
    pub fn rest_of_list(&mut self, item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        if self.cursor.byte(0) != b')' {
            self.list(item)?;
        }
        if self.cursor.eat(b')') { Ok(()) } else { Err(self.cursor.expected("`,` or `)`")) }
    }

    /// Reads an operand with `read`, and then its location.
    #[inline]
    fn operand(&mut self, inst: Inst, read: impl Fn(&mut Self) -> Parsed<Operand>) -> Parsed<()> {
        let start = self.cursor.at();
        let (operand, location) = (read(self)?, self.optional_location()?);
        self.mark(Place::Operand(inst, self.operands.len() as u32), start);
        self.operands.push((operand, location));
        // Outputs come before the opcode, and so before there is an instruction to add them to.
        if !operand.role().is_output() {
            self.builder.latest().operand(operand);
        }
        Ok(())
    }

    #[inline]
    fn output(&mut self) -> Parsed<Operand> {
        let value = self.definition()?;
        let (policy, early) = self.constraints(Some("early"))?;
        Ok(if early { Operand::early_output(value) } else { Operand::output(value) }.with(policy))
    }

    #[inline]
    fn input(&mut self) -> Parsed<Operand> {
        let value = self.value()?;
        let (policy, late) = self.constraints(Some("late"))?;
        Ok(if late { Operand::late_input(value) } else { Operand::input(value) }.with(policy))
    }

    fn temp(&mut self) -> Parsed<Operand> {
        Ok(Operand::temp(self.ty()?).with(self.constraints(None)?.0))
    }

    fn snapshot_entry(&mut self) -> Parsed<Operand> {
        let value = self.value()?;
        if !self.cursor.eat(b'(') {
            return Ok(Operand::snapshot(value));
        }
        let entry: fn(Value) -> Operand = if self.cursor.eat_word("early") {
            Operand::early_snapshot
        } else if self.cursor.eat_word("recovered") {
            Operand::recovered
        } else {
            return Err(self.cursor.expected("`early` or `recovered`"));
        };
        self.cursor.expect(b')').map(|()| entry(value))
    }

    /// Reads the parentheses after an operand: its policy, and whether `timing` is there.
    #[inline(always)]
    fn constraints(&mut self, timing: Option<&str>) -> Parsed<(Policy, bool)> {
        if self.cursor.eat(b'(') {
            self.rest_of_constraints(timing)
        } else {
            Ok((Policy::Reg, false))
        }
    }

    fn rest_of_constraints(&mut self, timing: Option<&str>) -> Parsed<(Policy, bool)> {
        let (mut policy, mut timed) = (None, false);
        self.rest_of_list(|this| {
            let start = this.cursor.at();
            if !timed && timing.is_some_and(|word| this.cursor.eat_word(word)) {
                timed = true;
            } else if policy.replace(this.policy()?).is_some() {
                return Err(this.cursor.error_at(start, "an operand has only one policy"));
            }
            Ok(())
        })?;
        Ok((policy.unwrap_or(Policy::Reg), timed))
    }

    fn policy(&mut self) -> Parsed<Policy> {
        let (start, name) = (self.cursor.at(), self.cursor.name("a policy")?);
        Ok(match (name, self.cursor.byte(0)) {
            ("reg", _) => Policy::Reg,
            ("any", _) => Policy::Any,
            ("stack", _) => Policy::Stack,
            ("tied", b'0'..=b'9') => self.tie()?,
            ("same", b'0'..=b'9') => Policy::Same(self.cursor.number("an input's position")?),
            ("part", b'0'..=b'9') => Policy::Part(self.cursor.number("an offset in bytes")?),
            ("insert", b'0'..=b'9') => Policy::Insert(self.cursor.number("an offset in bytes")?),
            ("next", _) if !self.cursor.peek_name().is_empty() => Policy::Next(self.set()?),
            ("given", _) if !self.cursor.peek_name().is_empty() => Policy::Given(self.reg()?),
            ("undefined", _) if !self.hides_policy(name) => Policy::Undefined,
            ("unread", _) if !self.hides_policy(name) => Policy::Unread,
            ("arg", b'[') => Policy::Arg(self.offset()?),
            ("out", b'[') => Policy::Out(self.offset()?),
            _ => match (self.dictionary.regs.get(name), name) {
                (Some(Clobber::Reg(reg)), _) => Policy::Fixed(reg),
                (Some(Clobber::Set(set)), _) => Policy::Subset(self.dictionary.holders(set)),
                (None, "tied" | "same") => return Err(self.cursor.expected("an input's position")),
                (None, "part" | "insert") => {
                    return Err(self.cursor.expected("an offset in bytes"));
                }
                (None, "next") => return Err(self.cursor.expected("a set")),
                (None, "given") => return Err(self.cursor.expected("a register")),
                (None, "early" | "late") => {
                    let message = "an output may be `early` and an input `late`, once";
                    return Err(self.cursor.error_at(start, message));
                }
                (None, _) => return Err(self.unknown(start, "register or set", name)),
            },
        })
    }

    fn hides_policy(&self, word: &str) -> bool {
        self.dictionary.names_hide_policies && self.dictionary.regs.get(word).is_some()
    }

    /// Reads what follows the word `tied`.
    #[inline]
    fn tie(&mut self) -> Parsed<Policy> {
        let (start, input) = (self.cursor.at(), self.cursor.number("an input's position")?);
        if self.cursor.eat_word("or") {
            let too_large = |_| self.cursor.error_at(start, "with `or`, a position is at most 255");
            let first = u8::try_from(input).map_err(too_large)?;
            return Ok(Policy::TiedEither(first, self.cursor.number("an input's position")?));
        }
        Ok(if self.cursor.eat_word("any") { Policy::TiedAny(input) } else { Policy::Tied(input) })
    }

    pub fn reg(&mut self) -> Parsed<Reg> {
        let (start, name) = (self.cursor.at(), self.cursor.name("a register")?);
        match self.dictionary.regs.get(name) {
            Some(Clobber::Reg(reg)) => Ok(reg),
            _ => Err(self.unknown(start, "register", name)),
        }
    }

    fn set(&mut self) -> Parsed<Set> {
        let (start, name) = (self.cursor.at(), self.cursor.name("a set")?);
        match self.dictionary.regs.get(name) {
            Some(Clobber::Set(set)) => Ok(set),
            _ => Err(self.unknown(start, "set", name)),
        }
    }

    #[inline]
    fn offset<T: TryFrom<u64>>(&mut self) -> Parsed<T> {
        self.cursor.expect(b'[')?;
        let offset = self.cursor.number("an offset in bytes")?;
        self.cursor.expect(b']').map(|()| offset)
    }

    /// Reads `@LOCATION`, if it is there. A missing one is for the checker to find.
    #[inline]
    pub fn optional_location(&mut self) -> Parsed<Location> {
        let start = self.cursor.at();
        if !self.cursor.eat(b'@') {
            return Ok(Location::None);
        }
        self.require_frame(start, "locations")?;
        self.location()
    }

    #[inline]
    pub fn location(&mut self) -> Parsed<Location> {
        if self.cursor.byte(0) == b'[' {
            return self.offset().map(Location::Slot);
        }
        if self.cursor.eat(b'#') {
            return self.value().map(Location::Constant);
        }
        let (start, name) = (self.cursor.at(), self.cursor.name("a register or a slot")?);
        match (name, self.cursor.byte(0)) {
            ("arg", b'[') => self.offset().map(Location::Arg),
            ("out", b'[') => self.offset().map(Location::Out),
            _ => match self.dictionary.regs.get(name) {
                Some(Clobber::Reg(reg)) => Ok(Location::Reg(reg)),
                _ => Err(self.unknown(start, "register", name)),
            },
        }
    }

    #[inline]
    fn at_input(&self) -> bool {
        match self.cursor.byte(0) {
            b'v' => true,
            b'-' => self.cursor.byte(1) != b'>',
            _ => !self.cursor.at_line_end() && !self.at_clause(),
        }
    }

    /// A function or a register may be called `attrs`, so that clause is known by its parenthesis.
    fn at_clause(&self) -> bool {
        CLAUSES.contains(&self.cursor.peek_name()) || { self.cursor }.eat_opening("attrs", b'(')
    }

    #[inline]
    fn input_or_literal(&mut self, inst: Inst, opcode: Opcode) -> Parsed<()> {
        if self.cursor.at_numbered(b'v') {
            return self.operand(inst, Self::input);
        }
        let (start, text) = (self.cursor.at(), self.cursor.peek_signed());
        if text == "-" {
            return Err(self.cursor.expected("an input"));
        }
        let is_executable = matches!(opcode, Opcode::Executable(..));
        if text.is_empty() || is_executable && names_function(text) {
            return self.named_input(is_executable);
        }
        let literal = self.literal(text);
        let literal = literal.map_err(|message| {
            self.cursor.error(start..start + text.len(), format!("{} {message}", quote(text)))
        })?;
        self.cursor.advance(text.len());
        self.builder.latest().spelled_literal(literal, Some(text));
        Ok(())
    }

    /// Reads a function's name after an executable opcode, or else a reserved register's.
    fn named_input(&mut self, is_executable: bool) -> Parsed<()> {
        let (start, name) = (self.cursor.at(), self.cursor.name("an input")?);
        if is_executable {
            self.builder.latest().function(&unquote(name));
            return Ok(());
        }
        let reg =
            self.reserved(name).ok_or_else(|| self.unknown(start, "reserved register", name))?;
        self.builder.latest().literal(Literal::Reg(reg));
        Ok(())
    }

    fn reserved(&self, name: &str) -> Option<Reg> {
        let Clobber::Reg(reg) = self.dictionary.regs.get(name)? else { return None };
        (self.builder.machine.reg_kind(reg) == RegKind::Reserved).then_some(reg)
    }

    fn literal(&self, text: &str) -> Result<Literal, String> {
        match self.dictionary.regs.get(text) {
            Some(_) if let Some(reg) = self.reserved(text) => Ok(Literal::Reg(reg)),
            Some(_) => number(text).or(Err("is not a reserved register, so it is no input".into())),
            None => number(text).map_err(String::from),
        }
    }

    fn clauses(&mut self, inst: Inst) -> Parsed<()> {
        if self.cursor.eat_opening("temps", b'(') {
            self.rest_of_list(|this| this.operand(inst, Self::temp))?;
        }
        let start = self.cursor.at();
        if self.cursor.eat_opening("clobbers", b'(') {
            self.rest_of_list(|this| {
                let clobber = this.reg_or_set()?;
                this.builder.latest().clobber(clobber);
                Ok(())
            })?;
            self.mark(Place::Clobbers(inst), start);
        }
        if self.cursor.eat_opening("snapshot", b'(') {
            self.rest_of_list(|this| this.operand(inst, Self::snapshot_entry))?;
        }
        let start = self.cursor.at();
        if self.cursor.eat_word("safepoint") {
            self.safepoint(inst)?;
            self.mark(Place::Safepoint(inst), start);
        }
        if self.cursor.eat_word("constant") {
            self.builder.latest().constant();
        }
        if self.cursor.eat_opening("attrs", b'(') {
            self.rest_of_list(Self::attribute)?;
        }
        if self.at_clause() {
            let message = "after the inputs come `temps(...)`, `clobbers(...)`, `snapshot(...)`, \
                           `safepoint`, `constant` and `attrs(...)`, in that order and once each";
            return Err(self.cursor.error_at(self.cursor.at(), message));
        }
        Ok(())
    }

    fn attribute(&mut self) -> Parsed<()> {
        let named = Attributes::NAMED.iter().find(|(word, _)| self.cursor.eat_word(word));
        let expected = "`pure`, `zero`, `no_call`, `no_return` or `returns_twice`";
        let &(_, attribute) = named.ok_or_else(|| self.cursor.expected(expected))?;
        self.builder.latest().attributes(attribute);
        Ok(())
    }

    fn reg_or_set(&mut self) -> Parsed<Clobber> {
        let (start, name) = (self.cursor.at(), self.cursor.name("a register or a set")?);
        self.dictionary.regs.get(name).ok_or_else(|| self.unknown(start, "register or set", name))
    }

    /// Reads any number of registers and sets, and the closing parenthesis.
    pub fn rest_of_registers(&mut self) -> Parsed<RegSet> {
        let mut regs = RegSet::EMPTY;
        self.rest_of_list(|this| {
            regs |= match this.reg_or_set()? {
                Clobber::Reg(reg) => RegSet::of(reg),
                Clobber::Set(set) => this.builder.machine.set_regs(this.dictionary.holders(set)),
            };
            Ok(())
        })?;
        Ok(regs)
    }

    fn safepoint(&mut self, inst: Inst) -> Parsed<()> {
        self.roots.clear();
        if self.cursor.eat(b'(') {
            self.rest_of_list(|this| this.root(inst))?;
        }
        let lists_live = self.cursor.eat_word("live");
        let mut live = RegSet::EMPTY;
        if lists_live && self.cursor.eat(b'(') {
            if self.cursor.byte(0) != b')' {
                self.require_frame(self.cursor.at(), "live registers")?;
            }
            live = self.rest_of_registers()?;
        }
        let kind = if lists_live { Safepoint::RootsAndLive } else { Safepoint::Roots };
        self.builder.latest().safepoint(kind);
        if let Some(allocation) = &mut self.allocation {
            allocation.set_roots(inst, self.roots.iter().copied());
            allocation.set_live_registers(inst, live);
        }
        Ok(())
    }

    fn root(&mut self, inst: Inst) -> Parsed<()> {
        let start = self.cursor.at();
        self.require_frame(start, "safepoint entries")?;
        let root = if self.cursor.eat_word("temp") {
            Root::temp(self.cursor.number("a temp's position")?, self.optional_location()?)
        } else {
            Root::value(self.value()?, self.optional_location()?)
        };
        let root =
            if self.cursor.eat_word("from") { root.with_base(self.location()?) } else { root };
        self.mark(Place::Root(inst, self.roots.len() as u32), start);
        self.roots.push(root);
        Ok(())
    }

    #[inline]
    fn successors(&mut self, block: Block) -> Parsed<()> {
        let arrow = self.cursor.at();
        if !self.cursor.eat_symbol("->") {
            return Ok(());
        }
        self.stage = Stage::Terminated(arrow);
        let first = self.edges_at.len();
        self.list(|this| {
            let (start, number) = (this.cursor.at(), this.block_number()?);
            this.mark(Place::Edge(block, (this.edges_at.len() - first) as u32), start);
            this.edges_at.push(start);
            this.builder.latest().to(Block::new(number));
            if this.cursor.eat(b'(') {
                this.cursor.expect_word("unsplittable")?;
                this.cursor.expect(b')')?;
                this.builder.latest().unsplittable();
            }
            Ok(())
        })
    }
}

/// Whether `text`, as an input of an executable instruction, reads as the name of a function.
pub(super) fn names_function(text: &str) -> bool {
    is_bare_input(text) && number(text).is_err()
}
