//! What goes around a kernel's functions: its settings and the prelude before them, and its entry after.

use std::fmt::Write;

use super::syntax::list;
use super::{Translation, Writer};
use crate::error::{Fallible, unsupported};
use crate::ir::{Layout, Type};
use crate::kernel::{Kernel, Parameter};
use crate::launch::{GroupSize, Range};
use crate::passes::reach::Reached;

const MAX_PRIVATE_BYTES: u64 = 256 << 20;
const MAX_LOCAL_BYTES: u64 = 256 << 20;
/// The alignment of a launch's local memory, which on the host follows the kernel's own.
const LOCAL_ALIGN: u64 = 128;
const MAX_NAME_BYTES: usize = 1 << 16;

impl Writer<'_> {
    pub(super) fn entry(mut self, kernel: &Kernel, main: &Reached) -> Fallible<Translation> {
        if self.uses.private_bytes > MAX_PRIVATE_BYTES || self.uses.local_bytes > MAX_LOCAL_BYTES {
            return Err(unsupported!("more than {MAX_PRIVATE_BYTES} bytes of private or local memory"));
        }
        let mut parameters = kernel.parameters.clone();
        let (mut types, mut arguments) = (Vec::new(), vec!["item".to_owned()]);
        for (index, (parameter, own)) in parameters.iter().zip(&main.function.parameters).enumerate() {
            let (ty, argument) = match *parameter {
                Parameter::Local => ("u32".to_owned(), format!("item.local_argument(p{index})")),
                Parameter::Value { size, align } if own.by_value.is_some() => {
                    (Layout { size: size.into(), align }.to_string(), format!("(ptr)&p{index}"))
                }
                _ if own.ty == Type::Void => return Err(unsupported!("a parameter that has no size")),
                _ => (own.ty.to_string(), format!("p{index}")),
            };
            types.push(ty);
            arguments.push(argument);
        }
        let mut constants = "nullptr".to_owned();
        if self.uses.constant_buffer {
            constants = format!("p{}", parameters.len());
            parameters.push(Parameter::Pointer);
            types.push("ptr".to_owned());
        }
        let hidden = format!("p{}", types.len());
        types.push("Hidden".to_owned());
        let names = list((0..types.len()).map(|index| format!("p{index}")));
        let declared = list(types.iter().enumerate().map(|(index, ty)| format!("{ty} p{index}")));

        self.braces(
            format_args!("FN static void start(const target::Thread &thread, {declared})"),
            |writer| {
                writer.line(format_args!("const Item item(thread, {hidden}, {constants});"));
                writer.line("if (!item.exists()) return;");
                writer.initialize_local_variables();
                writer.line(format_args!("function{}({});", main.id.0, list(&arguments)));
                Ok(())
            },
        )?;

        let entry = entry_name(&kernel.name);
        let group = kernel.group_size.map_or(self.options.variant.group, GroupSize::Exactly);
        let head = match most_items(group)
            .or(kernel.max_group_size.and_then(|size| most_items(GroupSize::Exactly(size))))
        {
            Some(items) => format!("BOUNDED_ENTRY({})", items.min(1024)),
            None => "ENTRY".to_owned(),
        };
        let (private_bytes, uses_root_barrier) = (self.uses.private_bytes, self.uses.root_barrier);
        self.line(format_args!(
            "\n#ifdef FERRULE_HOST\n\
             ENTRY const target::Descriptor {entry} = \
             target::Entry<start>::describe({private_bytes}, {uses_root_barrier});\n\
             #else\n\
             {head} void {entry}({declared}) {{ start({{}}, {names}); }}\n\
             #endif"
        ));

        let mut source = self.settings(group);
        self.uses.headers.iter().for_each(|header| source.extend([header.text(), "\n"]));
        source.extend(["namespace ferrule {\n\n", &self.text, "\n} // namespace ferrule\n"]);
        Ok(Translation {
            source,
            entry,
            parameters,
            local_bytes: self.uses.local_bytes as u32,
            uses_globals: self.uses.globals,
            uses_root_barrier,
        })
    }

    /// The constants that the prelude goes by.
    fn settings(&self, group: GroupSize) -> String {
        let (uses, lanes) = (&self.uses, self.options.sub_group_size);
        let [x, y, z] = if let GroupSize::Exactly(size) = group { size } else { [0; 3] };
        let local_bytes = uses.local_bytes.next_multiple_of(LOCAL_ALIGN);
        let wide = self.options.variant.range == Range::Wide;
        let synchronizes = uses.group_barrier || uses.root_barrier || (uses.sub_group_barrier && lanes > 1);
        let mut text =
            String::from("// Translated from SPIR-V by Ferrule. The kernel's own code is at the end.\n\n");
        _ = writeln!(
            text,
            "namespace ferrule {{\n\
             constexpr unsigned SUB_GROUP_SIZE = {lanes}, LOCAL_BYTES = {local_bytes};\n\
             constexpr unsigned GROUP_X = {x}, GROUP_Y = {y}, GROUP_Z = {z}; // Zero if only the launch knows.\n\
             constexpr bool WIDE = {wide}, SYNCHRONIZES = {synchronizes};\n\
             }} // namespace ferrule\n"
        );
        text
    }
}

fn most_items(group: GroupSize) -> Option<u32> {
    match group {
        GroupSize::Any => None,
        GroupSize::AtMost(items) => Some(items),
        GroupSize::Exactly(size) => Some(size.into_iter().fold(1, u32::saturating_mul)),
    }
    .filter(|&items| items > 0)
}

/// Profilers show this name. A SYCL kernel's is kept, since it cannot clash with anything in the source.
fn entry_name(name: &str) -> String {
    let safe: String =
        name.chars().take(MAX_NAME_BYTES).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    if safe.starts_with("_ZTS") { safe } else { format!("kernel_{safe}") }
}
