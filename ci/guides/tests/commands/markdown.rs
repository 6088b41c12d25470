//! Finding the commands in a page.

/// A block with no language holds commands if it starts with one of these.
const PROGRAMS: [&str; 4] = ["$ ", "cargo ", "ci/", "regproof "];

pub struct Block<'p> {
    pub heading: &'p str,
    language: &'p str,
    text: String,
}

pub struct Command {
    pub line: String,
    /// What the page shows it to print, if anything. `...` stands for any text.
    pub output: String,
}

impl Command {
    /// The line without the variables that are set before it.
    pub fn program(&self) -> &str {
        self.line.lines().find(|line| !line.starts_with(char::is_uppercase)).unwrap_or_default()
    }
}

pub fn blocks(page: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut heading, mut lines) = (Vec::new(), "", page.lines());
    while let Some(line) = lines.next() {
        heading = line.strip_prefix("## ").unwrap_or(heading);
        if let Some(language) = line.strip_prefix("```") {
            let text: Vec<_> = lines.by_ref().take_while(|&line| line != "```").collect();
            blocks.push(Block { heading, language, text: text.join("\n") });
        }
    }
    blocks
}

pub fn commands(Block { language, text, .. }: &Block<'_>) -> Vec<Command> {
    let is_shell = match *language {
        "" => PROGRAMS.iter().any(|start| text.starts_with(start)),
        language => ["sh", "console"].contains(&language),
    };
    if ["lir", "json"].contains(language) {
        let command =
            if text.contains(" frame ") || text.contains("\"frame\"") { "check" } else { "alloc" };
        let line = format!("regproof {command} - <<'END'\n{text}\nEND");
        return vec![Command { line, output: String::new() }];
    }
    let mut commands: Vec<Command> = Vec::new();
    for line in text.lines().filter(|_| is_shell) {
        let typed = if text.starts_with("$ ") { line.strip_prefix("$ ") } else { Some(line) };
        match (commands.last_mut(), typed) {
            (Some(last), _) if last.line.ends_with('\\') => last.line += &format!("\n{line}"),
            (Some(last), None) => last.output += &format!("{line}\n"),
            _ => {
                commands.extend(typed.map(|it| Command { line: it.into(), output: String::new() }))
            }
        }
    }
    commands
}
