//! Random graphs of commands over several queues and threads, against a sequential model.
//!
//! Each thread works on blocks of its own, through queues that all threads share. A command is given just
//! the events that it needs, less those that its queue's order or a barrier already covers, so any order
//! that the adapter drops shows as a wrong word.

use std::ops::Range;
use std::sync::Mutex;

use fastrand::Rng;
use ferrule_abi::*;
use ferrule_kernels::host_kernels::SLOW_WRITE;

use super::case::Case;
use super::graph::{GRAPHS, ORDERED, copy_node, graph};
use super::helpers::{at_once, cases};
use crate::api::{
    Arg, Command, Event, IN_ORDER, Mem, OUT_OF_ORDER, PROFILING, Queue, SLOW, Test, Usm, barrier, call, copy,
    counting, fill, fill_buffer, marker, read_buffer, slot, source, target, urEnqueueMemBufferCopy,
    urEnqueueUSMDeviceAllocExp, urEnqueueUSMFreeExp, word, write_buffer,
};
use crate::progress::report_progress;
use crate::values;

pub const CASES: &[Case] = cases![graphs_on_one_thread, graphs_on_several_threads];

const QUEUE_FLAGS: [u32; 4] = [IN_ORDER, PROFILING, OUT_OF_ORDER, OUT_OF_ORDER];
const BLOCKS: usize = 5;
const WORDS: usize = 64;
/// A graph has two rounds, and for the second each thread takes over another's blocks and events.
const STEPS_IN_A_ROUND: usize = 40;
const LONGEST_BURST: usize = 24;

/// A submitted command.
#[derive(Clone)]
struct Step {
    number: usize,
    queue: usize,
    /// Some commands of in-order queues go without. A later marker then stands for them.
    event: Option<Event>,
}

enum Storage {
    Usm(Usm),
    Buffer(Mem),
}

struct Block {
    storage: Storage,
    model: Vec<u32>,
    writer: Option<Step>,
    readers: Vec<Step>,
}

impl Block {
    fn new(t: &Test, rng: &mut Rng) -> Self {
        let model = counting(rng.u32(..1 << 20), WORDS);
        let storage =
            if rng.u8(..3) == 0 { Storage::Buffer(t.buffer(&model)) } else { Storage::Usm(t.upload(&model)) };
        Self { storage, model, writer: None, readers: Vec::new() }
    }

    fn arg(&self) -> Arg {
        match &self.storage {
            Storage::Usm(memory) => memory.into(),
            Storage::Buffer(buffer) => buffer.into(),
        }
    }
}

/// One thread's part of a graph.
struct Strand<'a> {
    t: &'a Test,
    queues: &'a [Queue],
    rng: Rng,
    blocks: Vec<Block>,
    /// For each queue, the number of this strand's last barrier on it.
    barriers: [usize; QUEUE_FLAGS.len()],
    /// The queue that takes every command, during a burst.
    burst_queue: Option<usize>,
    /// Host memory that a command reads or writes, and what it must hold in the end.
    on_host: Vec<(Vec<u32>, Vec<u32>)>,
    log: Vec<String>,
}

impl Strand<'_> {
    /// Notes a step, and gives its number.
    fn note(&mut self, what: String) -> usize {
        self.log.push(format!("{}: {what}", self.log.len() + 1));
        self.log.len()
    }

    /// Submits a command that reads one block and writes another, either of which may be none.
    fn submit(&mut self, what: String, command: impl Command, read: Option<usize>, written: Option<usize>) {
        let queue = self.burst_queue.unwrap_or_else(|| self.rng.usize(..self.queues.len()));
        let is_in_order = QUEUE_FLAGS[queue] & OUT_OF_ORDER == 0;
        let writers = read.into_iter().chain(written).flat_map(|block| &self.blocks[block].writer);
        let earlier = writers.chain(written.into_iter().flat_map(|block| &self.blocks[block].readers));
        let is_covered =
            |step: &Step| step.queue == queue && (is_in_order || step.number < self.barriers[queue]);
        let event_of =
            |step: &Step| step.event.clone().unwrap_or_else(|| self.queues[step.queue].submit(marker(), &[]));
        let needed = earlier.filter(|step| !is_covered(step));
        let (numbers, events): (Vec<_>, Vec<_>) = needed.map(|step| (step.number, event_of(step))).unzip();
        let number = self.note(format!("{what} on queue {queue} after {numbers:?}"));

        let (on, mut after) = (&self.queues[queue], events.iter().collect::<Vec<_>>());
        if !after.is_empty() && self.rng.u8(..5) == 0 {
            on.submit(barrier(), &std::mem::take(&mut after));
        }
        let event = if after.is_empty() && is_in_order && self.rng.bool() {
            on.push(command);
            None
        } else {
            Some(on.submit(command, &after))
        };
        let step = Step { number, queue, event };
        if let Some(block) = read {
            self.blocks[block].readers.push(step.clone());
        }
        if let Some(block) = written {
            self.blocks[block].readers.clear();
            self.blocks[block].writer = Some(step);
        }
    }

    fn fill(&mut self, to: usize, words: Range<usize>) {
        let (value, what, size) = ([self.rng.u32(..)], format!("fill {to}[{words:?}]"), 4 * words.len());
        match &self.blocks[to].storage {
            Storage::Usm(memory) => {
                self.submit(what, fill(memory.at(words.start), &value, size), None, Some(to))
            }
            Storage::Buffer(buffer) => {
                self.submit(what, fill_buffer(buffer, &value, 4 * words.start, size), None, Some(to))
            }
        }
        self.blocks[to].model[words].fill(value[0]);
    }

    fn upload(&mut self, to: usize, words: Range<usize>) {
        let (data, what) =
            (counting(self.rng.u32(..1 << 20), words.len()), format!("upload {to}[{words:?}]"));
        match &self.blocks[to].storage {
            Storage::Usm(memory) => {
                self.submit(what, copy(memory.at(words.start), source(&data), 4 * data.len()), None, Some(to))
            }
            Storage::Buffer(buffer) => {
                self.submit(what, write_buffer(buffer, 4 * words.start, &data), None, Some(to))
            }
        }
        self.blocks[to].model[words].copy_from_slice(&data);
        let wanted = data.clone();
        self.on_host.push((data, wanted));
    }

    fn download(&mut self, from: usize) {
        let (mut room, what) = (vec![0; WORDS], format!("download {from} as result {}", self.on_host.len()));
        match &self.blocks[from].storage {
            Storage::Usm(memory) => {
                self.submit(what, copy(target(&mut room), memory, 4 * WORDS), Some(from), None)
            }
            Storage::Buffer(buffer) => self.submit(what, read_buffer(buffer, 0, &mut room), Some(from), None),
        }
        self.on_host.push((room, self.blocks[from].model.clone()));
    }

    fn copy(&mut self, from: usize, to: usize, words: Range<usize>) {
        let (what, size) = (format!("copy {from} to {to}[{words:?}]"), 4 * words.len());
        match (&self.blocks[from].storage, &self.blocks[to].storage) {
            (Storage::Usm(source), Storage::Usm(target)) if from != to => {
                self.submit(what, copy(target.at(words.start), source, size), Some(from), Some(to));
            }
            (Storage::Buffer(source), Storage::Buffer(target)) if from != to => {
                let copy = call!(urEnqueueMemBufferCopy { hBufferSrc: source, hBufferDst: target, size });
                self.submit(
                    what,
                    urEnqueueMemBufferCopy { dstOffset: 4 * words.start, ..copy },
                    Some(from),
                    Some(to),
                );
            }
            _ => return self.mix(from, to, words),
        }
        let data = self.blocks[from].model[..words.len()].to_vec();
        self.blocks[to].model[words].copy_from_slice(&data);
    }

    fn mix(&mut self, from: usize, to: usize, words: Range<usize>) {
        let add = self.rng.u32(..);
        let launch = self
            .t
            .mix(self.blocks[to].arg(), self.blocks[from].arg(), add, words.len())
            .offset(&[words.start]);
        self.submit(format!("mix {from} into {to}[{words:?}]"), &launch, Some(from), Some(to));
        for index in words {
            self.blocks[to].model[index] = self.blocks[from].model[index].wrapping_mul(3).wrapping_add(add);
        }
    }

    /// Launches that follow each other on one queue, which an adapter may collect into a batch.
    fn burst(&mut self, queue: usize, blocks: [usize; 2]) {
        self.burst_queue = Some(queue);
        for turn in 0..self.rng.usize(..LONGEST_BURST) {
            self.mix(blocks[turn % 2], blocks[1 - turn % 2], 0..WORDS);
        }
        self.burst_queue = None;
    }

    /// Goes through memory that is allocated and freed in queue order, and so may be reused while work is pending.
    fn through_scratch(&mut self, queue: usize, from: usize, to: usize) {
        if !self.t.says(UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP) {
            return;
        }
        let (address, scratch) = (slot(), self.blocks.len());
        let allocate = call!(urEnqueueUSMDeviceAllocExp { size: 4 * WORDS, ppMem: &address });
        let event = Some(self.queues[queue].submit(allocate, &[]));
        let writer =
            Some(Step { number: self.note(format!("allocate {scratch} on queue {queue}")), queue, event });
        let storage = Storage::Usm(Usm::adopt(self.t, address.get(), WORDS));
        self.blocks.push(Block { storage, model: vec![0; WORDS], writer, readers: Vec::new() });
        self.mix(from, scratch, 0..WORDS);
        self.mix(scratch, to, 0..WORDS);
        self.submit(
            format!("free {scratch}"),
            call!(urEnqueueUSMFreeExp { pMem: address.get() }),
            None,
            Some(scratch),
        );
        if let Some(Block { storage: Storage::Usm(mut memory), .. }) = self.blocks.pop() {
            memory.disown();
        }
    }

    /// A command buffer with a copy to ordinary memory in its middle. It is released while it may still run.
    fn recorded(&mut self, from: usize, to: usize) {
        let (Storage::Usm(source), Storage::Usm(memory)) =
            (&self.blocks[from].storage, &self.blocks[to].storage)
        else {
            return;
        };
        if !GRAPHS.is_in(self.t) {
            return;
        }
        let (graph, mut room) = (graph(self.t, ORDERED), vec![0; WORDS]);
        graph.append(self.t.mix(memory, source, 1, WORDS).node(), &[]);
        graph.append(copy_node(target(&mut room), memory.at(0), 4 * WORDS), &[]);
        graph.append(self.t.mix(memory, memory, 1, WORDS).node(), &[]);
        graph.finalize();
        let what = format!("graph from {from} to {to} with result {}", self.on_host.len());
        self.submit(what, &graph, Some(from), Some(to));
        let mixed =
            |words: &[u32]| words.iter().map(|word| word.wrapping_mul(3).wrapping_add(1)).collect::<Vec<_>>();
        let middle = mixed(&self.blocks[from].model);
        self.blocks[to].model = mixed(&middle);
        self.on_host.push((room, middle));
    }

    fn slow_write(&mut self, to: usize, index: usize) {
        let args = [self.blocks[to].arg(), word(index as u32), word(self.rng.u32(..SLOW / 10))];
        let launch = self.t.launch(&SLOW_WRITE, &args, &[1]).offset(&[index]);
        self.submit(format!("slowly write {to}[{index}]"), &launch, None, Some(to));
        self.blocks[to].model[index] = index as u32;
    }

    fn step(&mut self) {
        let (from, to, start) = (self.rng.usize(..BLOCKS), self.rng.usize(..BLOCKS), self.rng.usize(..WORDS));
        let (words, queue) = (start..self.rng.usize(start + 1..=WORDS), self.rng.usize(..self.queues.len()));
        match self.rng.u8(..23) {
            0..2 => self.fill(to, words),
            2..4 => self.upload(to, words),
            4..7 => self.download(from),
            7..10 => self.copy(from, to, words),
            10..13 => self.mix(from, to, words),
            13 => self.burst(queue, [from, to]),
            14..17 => self.slow_write(to, start),
            17..19 => {
                self.queues[queue].push(barrier());
                self.barriers[queue] = self.note(format!("barrier on queue {queue}"));
            }
            19..21 => self.through_scratch(queue, from, to),
            21 => self.recorded(from, to),
            // Commands that are still pending must keep the old memory to themselves.
            _ => {
                self.download(to);
                self.blocks.remove(to);
                self.blocks.insert(to, Block::new(self.t, &mut self.rng));
                self.note(format!("free {to} and allocate it again"));
            }
        }
    }
}

fn check_graph(t: &Test, seed: u64, threads: usize) {
    let (queues, mut rng) = (QUEUE_FLAGS.map(|flags| t.queue_with(flags)), Rng::with_seed(seed));
    let strand = |_| {
        let blocks = (0..BLOCKS).map(|_| Block::new(t, &mut rng)).collect();
        let (barriers, burst_queue, on_host, log) = Default::default();
        Mutex::new(Strand {
            t,
            queues: &queues,
            rng: rng.fork(),
            blocks,
            barriers,
            burst_queue,
            on_host,
            log,
        })
    };
    let strands: Vec<_> = (0..threads).map(strand).collect();
    for round in 0..2 {
        at_once(threads, |thread| {
            let mut strand = strands[(thread + round) % threads].lock().unwrap();
            (0..STEPS_IN_A_ROUND).for_each(|_| strand.step());
            (0..BLOCKS).for_each(|block| strand.download(block));
        });
    }
    queues.iter().for_each(Queue::finish);
    for strand in strands {
        let Strand { on_host, log, .. } = strand.into_inner().unwrap();
        if let Some(wrong) = on_host.iter().position(|(got, wanted)| got != wanted)
            && values::are_checked()
        {
            panic!(
                "result {wrong} differs from the model; repeat with --seed {seed} --graphs 1\n{}",
                log.join("\n")
            );
        }
    }
}

fn check_graphs(t: &Test, threads: usize) {
    for index in 0..t.settings.graphs {
        check_graph(t, t.settings.seed.wrapping_add(index), threads);
        report_progress();
    }
}

fn graphs_on_one_thread(t: &Test) {
    check_graphs(t, 1);
}

fn graphs_on_several_threads(t: &Test) {
    check_graphs(t, 3);
}
