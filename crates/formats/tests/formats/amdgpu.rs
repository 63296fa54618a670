use formats::amdgpu::kernels;

#[test]
fn metadata_is_nested_at_most_32_deep() {
    let nested = |depth: usize| [&b"\x81\xa1x"[..], &vec![0x91; depth - 1], &[0]].concat();
    assert_eq!(kernels(&nested(32)), Ok(Vec::new()));
    assert!(kernels(&nested(33)).unwrap_err().to_string().ends_with("nested more than 32 deep"));
}
