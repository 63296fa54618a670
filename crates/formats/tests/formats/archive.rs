use formats::Damage;
use formats::archive::{members, write};

fn member(name: &str, size: usize, data: &str) -> String {
    format!("{name:<48}{size:<10}`\n{data}")
}

#[test]
fn bsd_names_precede_the_data_and_its_index_is_skipped() {
    let parts = [member("__.SYMDEF", 2, "ix"), member("#1/4", 6, "a.o\0xy")];
    let archive = format!("!<arch>\n{}", parts.concat());
    let found = Vec::from_iter(members(archive.as_bytes()).map(|it| it.name.zip(it.data)));
    assert_eq!(found, [Some((&b"a.o"[..], &b"xy"[..]))]);
}

#[test]
fn a_truncated_member_keeps_what_is_there() {
    let archive = format!("!<arch>\n{}", member("a.o/", 9, "xy"));
    let found = members(archive.as_bytes()).next().unwrap();
    assert_eq!(found.data, Some(&b"xy"[..]));
    assert_eq!(found.damage, Some(Damage::Truncated { offset: 68, size: 9, available: 2 }));
}

#[test]
fn a_missing_name_spares_later_members_and_a_bad_header_does_not() {
    let archive = format!("!<arch>\n{}{}junk", member("/7", 0, ""), member("a.o/", 0, ""));
    let damage = Vec::from_iter(members(archive.as_bytes()).map(|it| it.damage));
    assert_eq!(damage, [Some(Damage::MemberName), None, Some(Damage::MemberHeader)]);
}

#[test]
fn a_thin_archive_may_name_a_member_of_another() {
    let mut inner = Vec::new();
    write(&mut inner, &[(b"a.o", b"one"), (b"b.o", b"two")]).unwrap();
    let field = format!("/0:{}", members(&inner).last().unwrap().header);
    let thin = format!("!<thin>\n{}{}", member("//", 6, "in.a/\n"), member(&field, 3, ""));
    let found = members(thin.as_bytes()).next().unwrap();
    assert_eq!((found.name, found.data), (Some(&b"in.a"[..]), None));
    assert_eq!(found.in_file(&inner), Ok((&b"b.o"[..], &b"two"[..])));
}
