//! Taking a printed function out of SSA form.

use regproof_lir::Machine;

/// `source` with two values of one type under one name, which is thus assigned more than once. The
/// allocation stays correct if their lives do not interfere.
pub fn two_values(machine: &Machine, source: &str, dice: &mut fastrand::Rng) -> Option<String> {
    let words = source.split([' ', '\n', ',', '(', '@']);
    let definitions: Vec<_> = words.filter_map(|word| word.split_once(':')).collect();
    let definitions = definitions.iter().filter(|(name, _)| name.starts_with('v'));
    let &(kept, ty) = dice.choice(definitions.clone().collect::<Vec<_>>())?;
    // The renaming goes by words, so it must spare the value `v128` where that is also a type.
    let is_ambiguous = |name| {
        machine.type_named(name).is_some()
            || machine.reg_named(name).is_some()
            || machine.set_named(name).is_some()
    };
    let others = definitions.filter(|it| it.0 != kept && it.1 == ty && !is_ambiguous(it.0));
    let &(dropped, _) = dice.choice(others.collect::<Vec<_>>())?;
    let is_gap = |c: char| !c.is_ascii_alphanumeric();
    let (header, function) = source.split_at(source.find("\nfunction ")?);
    let mut merged = header.to_owned();
    for piece in function.split_inclusive(is_gap) {
        let (word, gap) = piece.split_at(piece.trim_end_matches(is_gap).len());
        merged.extend([if word == dropped { kept } else { word }, gap]);
    }
    Some(merged)
}

#[cfg(test)]
mod tests {
    use regproof_lir::text;

    #[test]
    fn a_type_that_is_spelled_like_a_value_keeps_its_name() {
        let source = "\nfunction f for x64 {\nb0:\n  v1:v128, v128:v128 = \"entry\"\n  \"ret\"\n}";
        let machine = text::parse(source).unwrap().functions.remove(0).machine;
        let merge = |seed| super::two_values(&machine, source, &mut fastrand::Rng::with_seed(seed));
        let mut merged: Vec<_> = (0..16).filter_map(merge).collect();
        merged.dedup();
        assert_eq!(merged, [source.replace("v1:", "v128:")]);
    }
}
