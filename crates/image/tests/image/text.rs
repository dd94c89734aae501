use hipshim_image::{ContentKey, Escaped};

#[test]
fn the_key_is_plain_xxh3_128() {
    assert_eq!(ContentKey::of(b"").to_string(), "99aa06d3014798d86001c324468d497f");
    assert_eq!(ContentKey::of(b"four").len, 4);
    assert_eq!(ContentKey { hash: 0xab, len: 0 }.to_string(), format!("{:0>32}", "ab"));
}

#[test]
fn names_stay_on_one_line_and_cannot_steer_a_terminal() {
    let shown = |bytes| Escaped(bytes).to_string();
    assert_eq!(shown("größe<'a'>".as_bytes()), "größe<'a'>");
    assert_eq!(shown(b"a\n\"b\"\\\x1b[2J\xff"), r#"a\n\"b\"\\\u{1b}[2J\xff"#);
    assert_eq!(shown("\u{202e}\u{2028}\u{9b}".as_bytes()), r"\u{202e}\u{2028}\u{9b}");
}
