//! Random kernels whose results OpenCL defines exactly, with every kind of control flow.

use fastrand::Rng;

const FUNCTIONS: usize = 4;
const LABELS: u32 = 4;

/// `#` stands for an integer expression, `~` for a floating-point one and `@` for an integer variable.
const INTEGERS: &[&str] = &[
    "(ulong)# + #",
    "(uint)# - (uint)#",
    "(ulong)# * #",
    "(uint)# * (uint)#",
    "(uint)# / ((uint)# | 1)",
    "(int)# % (int)((# & 255) + 1)",
    "(long)# / (long)((# & 0xffff) + 2)",
    "(uint)# << #",
    "(long)# >> #",
    "# ^ #",
    "# & #",
    "# | #",
    "(char)#",
    "(short)#",
    "(ushort)#",
    "# < #",
    "(int)# >= (int)#",
    "# == # || # > #",
    "# && #",
    "# & 1 ? # : #",
    "~ < ~",
    "convert_int_sat(~)",
    "min((short)#, (short)#)",
    "sub_sat((uchar)#, (uchar)#)",
    "rotate((uint)#, (uint)#)",
    "mul_hi((long)#, (long)#)",
    "popcount(#)",
    "array[# & 7]",
    "vector[# & 3]",
    "as_ushort8(vector).s5",
    "record.bytes[# & 3]",
];
const FLOATS: &[&str] = &["~ + ~", "~ - ~", "~ * ~", "fabs(~)", "floor(~)", "(float)(int)#", "# & 2 ? ~ : ~"];
const STATEMENTS: &[&str] = &[
    "@ = #;",
    "@ ^= #;",
    "real = ~;",
    "array[# & 7] = #;",
    "vector = vector.ywxz + (uint4)((uint)#, 1, (uint)#, 2);",
    "vector[# & 3] = #;",
    "record = mixed(record, #);",
    "{ ulong old = v0; v0 = v1, v1 = old; }",
];
const VARIABLES: &[&str] = &["v0", "v1", "v2", "v3", "v4", "record.wide"];

const HEAD: &str = "#include \"check.h\"
typedef struct { uchar bytes[5]; ulong wide; } Record;
static __attribute__((noinline)) Record mixed(Record r, uint x) { r.bytes[x % 5] ^= x, r.wide += r.bytes[1]; return r; }
";
const LOCALS: &str = "ulong v0 = a, v1 = b; uint v2 = c, fuel = 12; ushort v3 = a >> 9; uchar v4 = b >> 3;
uint array[8] = {1, 2, v2, v3}; uint4 vector = as_uint4((ulong2)(b, c)); float real = (short)a;
Record record = {{1, v4}, c};
";
const RESULT: &str = "for (int i = 0; i < 8; i++) v0 = v0 * 31 + array[i] + vector[i & 3] + record.bytes[i % 5];
return ((((v0 * 31 + v1) * 31 + v2) * 31 + v3) * 31 + v4) * 31 + record.wide + (isnan(real) ? 1 : as_uint(real));
";

pub fn kernel(seed: u64) -> String {
    let (mut writer, mut checks) = (Writer(Rng::with_seed(seed)), String::new());
    let mut text = HEAD.to_owned();
    for function in 0..FUNCTIONS {
        text += &format!("static ulong function{function}(ulong a, ulong b, ulong c) {{\n{LOCALS}");
        for label in 0..LABELS {
            text += &format!("label{label}: {}\n", writer.block(2, false));
        }
        text += &format!("{RESULT}}}\n");
        checks += &format!("EXACT(function{function}(a, b, c));\n");
    }
    format!("{text}CHECKS {{\n{checks}}}\n")
}

struct Writer(Rng);

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.0.usize(..choices.len())]
    }

    fn fill(&mut self, pattern: &str, depth: u32) -> String {
        let fill = |letter| match (letter, depth == 0 || self.0.u8(..4) == 0) {
            ('#', true) if self.0.u8(..5) == 0 => format!("{}u", self.0.u32(..) >> self.0.u32(..32)),
            ('@', _) | ('#', true) => self.pick(VARIABLES).to_owned(),
            ('~', true) => self.pick(&["real", "real", "0.3f", "(float)v3"]).to_owned(),
            ('#' | '~', false) => {
                let pattern = self.pick(if letter == '#' { INTEGERS } else { FLOATS });
                format!("({})", self.fill(pattern, depth - 1))
            }
            _ => letter.to_string(),
        };
        pattern.chars().map(fill).collect()
    }

    fn block(&mut self, depth: u32, in_loop: bool) -> String {
        let statements: Vec<_> = (0..self.0.u8(2..5)).map(|_| self.statement(depth, in_loop)).collect();
        format!("{{\n{}\n}}", statements.join("\n"))
    }

    /// Each jump backwards uses up fuel, so that every kernel ends.
    fn statement(&mut self, depth: u32, in_loop: bool) -> String {
        let value = self.fill("#", 2);
        let mut block = |in_loop| self.block(depth - 1, in_loop);
        let blocks = (depth > 0).then(|| [block(in_loop), block(in_loop), block(true)]);
        match (self.0.u8(..10), blocks) {
            (0, Some([then, otherwise, _])) => format!("if ({value} & 1) {then} else {otherwise}"),
            (1 | 2, Some([.., body])) => {
                format!("for (uint i = {value} & 3; i < 4; i++) {{ v2 += i; {body} }}")
            }
            (3, Some([one, other, _])) => {
                format!(
                    "switch ({value} & 7) {{ case 1: case 5: {one} case 2: v4++; break; default: {other} }}"
                )
            }
            (4, _) => {
                format!("if (fuel && {value} % 3 == 0) {{ fuel--; goto label{}; }}", self.0.u32(..LABELS))
            }
            (5, _) if in_loop => format!("if ({value} & 1) {};", self.pick(&["break", "continue"])),
            _ => {
                let pattern = self.pick(STATEMENTS);
                self.fill(pattern, 2)
            }
        }
    }
}
