//! Taking a printed function out of SSA form.

/// `source` with two values of one type under one name, which is thus assigned more than once. The
/// allocation stays correct if their lives do not interfere.
pub fn two_values(source: &str, dice: &mut fastrand::Rng) -> Option<String> {
    let words = source.split([' ', '\n', ',', '(', '@']);
    let definitions: Vec<_> = words.filter_map(|word| word.split_once(':')).collect();
    let definitions = definitions.iter().filter(|(name, _)| name.starts_with('v'));
    let &(kept, ty) = dice.choice(definitions.clone().collect::<Vec<_>>())?;
    let others = definitions.filter(|other| other.0 != kept && other.1 == ty);
    let &(dropped, _) = dice.choice(others.collect::<Vec<_>>())?;
    let is_gap = |c: char| !c.is_ascii_alphanumeric();
    let (machine, function) = source.split_at(source.find("\nfunction ")?);
    let mut merged = machine.to_owned();
    for piece in function.split_inclusive(is_gap) {
        let (word, gap) = piece.split_at(piece.trim_end_matches(is_gap).len());
        merged.extend([if word == dropped { kept } else { word }, gap]);
    }
    Some(merged)
}
