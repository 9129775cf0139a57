//! Mends the barrier of a root group.
//!
//! icpx 2025.3 has one item of each group add 1 to a counter of the driver's, and wait until that is a multiple
//! of the number of groups. This has two faults. The item does not wait for its own group before it arrives, so
//! the others' writes can be late. And a fast group that reaches the next barrier takes the counter past the
//! multiple, so a slow one waits for ever.

/// Every item reads the counter's address from this register as it enters the barrier.
const ENTRY: &str = "%envreg1;";
const ARRIVAL: &str = "atom.add.release.gpu.u32 ";
const POLL: &str = "ld.acquire.gpu.u32 ";

/// Gives `None` if the PTX has no such barrier.
pub fn mend(ptx: &str) -> Option<String> {
    if !ptx.contains(ENTRY) {
        return None;
    }
    let lines: Vec<_> = ptx.split_inclusive('\n').collect();
    let (mut mended, mut is_changed) = (String::new(), false);
    for function in
        lines.chunk_by(|_, next| !code(next).contains(".entry ") && !code(next).contains(".func "))
    {
        let replacement = mend_function(function);
        is_changed |= replacement.is_some();
        mended += &replacement.unwrap_or_else(|| function.concat());
    }
    is_changed.then_some(mended)
}

/// Leaves a function alone unless each of its barriers has all three parts, as the two kinds cannot be mixed.
fn mend_function(lines: &[&str]) -> Option<String> {
    let counters: Vec<_> = lines.iter().filter_map(|line| Some(operands(line, ARRIVAL, ",1;")?.1)).collect();
    let poll = |line| operands(line, POLL, ";").filter(|(_, counter)| counters.contains(counter));
    let entries = lines.iter().filter(|line| code(line).ends_with(ENTRY)).count();
    let polls = lines.iter().copied().filter_map(poll).count();
    if entries == 0 || entries != counters.len() || polls < entries {
        return None;
    }
    let mended = lines.iter().map(|&line| {
        if code(line).ends_with(ENTRY) {
            format!("barrier.sync 0;\n{line}")
        } else if let Some((old, counter)) = operands(line, ARRIVAL, ",1;") {
            arrive_and_wait(old, counter)
        } else if let Some((seen, _)) = poll(line) {
            // The wait is over by now, and zero is a multiple of anything.
            format!("mov.u32 {seen}, 0;\n")
        } else {
            line.into()
        }
    });
    Some(mended.collect())
}

fn code(line: &str) -> &str {
    line.split("//").next().unwrap_or_default().trim()
}

/// The destination and the address of an instruction. Only inline assembly has no space between them.
fn operands<'a>(line: &'a str, start: &str, end: &str) -> Option<(&'a str, &'a str)> {
    code(line).strip_prefix(start)?.strip_suffix(end)?.strip_suffix(']')?.split_once(",[")
}

/// The groups add 2³¹ between them, so the counter's top bit flips just when the last one arrives. It cannot
/// flip back before every group has seen that.
fn arrive_and_wait(old: &str, counter: &str) -> String {
    format!(
        "{{
        .reg .b32 %root_share, %root_word;
        .reg .pred %root_test;
        mov.u32 %root_share, %nctaid.x;
        mov.u32 %root_word, %nctaid.y;
        mul.lo.u32 %root_share, %root_share, %root_word;
        mov.u32 %root_word, %nctaid.z;
        mul.lo.u32 %root_share, %root_share, %root_word;
        sub.u32 %root_share, 0x80000001, %root_share;
        mov.u32 %root_word, %ctaid.x;
        setp.eq.u32 %root_test, %root_word, 0;
        mov.u32 %root_word, %ctaid.y;
        setp.eq.and.u32 %root_test, %root_word, 0, %root_test;
        mov.u32 %root_word, %ctaid.z;
        setp.eq.and.u32 %root_test, %root_word, 0, %root_test;
        selp.u32 %root_share, %root_share, 1, %root_test;
        atom.add.release.gpu.u32 {old}, [{counter}], %root_share;
        $root_wait:
        ld.acquire.gpu.u32 %root_word, [{counter}];
        xor.b32 %root_word, %root_word, {old};
        setp.ge.s32 %root_test, %root_word, 0;
        @%root_test bra $root_wait;
        }}\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const BARRIER: &str =
        "mov.u32 %r1, %envreg1;\n\tatom.add.release.gpu.u32 %r2,[%rd1],1;\nld.acquire.gpu.u32 %r3,[%rd1];\n";

    #[test]
    fn a_group_gathers_before_it_arrives_and_other_loads_stay() {
        let other = "ld.acquire.gpu.u32 %r4,[%rd2];\n";
        let mended = mend(&format!(".entry k()\n{BARRIER}{other}")).unwrap();
        assert!(mended.starts_with(".entry k()\nbarrier.sync 0;\nmov.u32 %r1, %envreg1;\n{"), "{mended}");
        assert!(mended.ends_with(&format!("}}\nmov.u32 %r3, 0;\n{other}")), "{mended}");
    }

    #[test]
    fn a_function_that_has_only_a_part_is_left_alone() {
        for part in BARRIER.lines() {
            assert_eq!(mend(&format!(".entry a()\n{}.func b()\n{part}\n", BARRIER.replace(part, ""))), None);
        }
    }
}
