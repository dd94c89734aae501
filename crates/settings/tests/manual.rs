//! The manual's table is the code's.

use hipshim_settings::TABLE;

#[test]
fn the_manual_lists_every_setting_as_the_code_does() {
    let rows: Vec<String> = TABLE
        .iter()
        .map(|setting| {
            let values = setting.form.placeholder().replace('|', ", ");
            format!("| `{}` | {values} | {} | {} |", setting.variable, setting.default, setting.meaning)
        })
        .collect();
    let manual = include_str!("../../../docs/settings.md");
    let listed: Vec<&str> = manual.lines().filter(|line| line.starts_with("| `HIPSHIM_")).collect();
    assert!(listed == rows, "the table in docs/settings.md should read:\n{}", rows.join("\n"));
}
