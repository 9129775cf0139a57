//! The benchmark programs, the target of each row, and the arithmetic between them.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Device {
    /// The first NVIDIA GPU.
    Cuda,
    /// Intel's OpenCL runtime for CPUs.
    #[value(name = "opencl")]
    OpenCl,
}

/// What a program's times are divided by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reference {
    /// The peer's time. The program prints `<row> <ns>`.
    Peer,
    /// A time that the program takes itself. It prints `<row> <ns> <reference ns> <ratio>`.
    Own,
    /// The same, for a program that the peer need not get through.
    OwnAlone,
}

pub struct Benchmark {
    pub source: &'static str,
    pub reference: Reference,
    /// A long program is steady enough with few.
    pub most_runs: u16,
    /// The most that each row's ratio may be.
    targets: &'static [(&'static str, f64)],
    /// The target of each other row, and of their geometric mean.
    rest: Option<(f64, f64)>,
}

const OVERHEAD: Benchmark = Benchmark {
    source: "benchmarks/sycl_overhead.cpp",
    reference: Reference::Peer,
    most_runs: u16::MAX,
    targets: &[
        ("first_kernel", 1.1),
        ("submit_in_order", 0.5),
        ("submit_no_event", 0.5),
        ("submit_out_of_order", 0.97),
        ("submit_chain", 0.6),
        ("round_trip", 1.0),
        ("round_trip_queue_wait", 1.0),
        ("read_back_4B", 0.85),
        ("alloc_free_4KiB", 0.15),
        ("alloc_free_64MiB", 0.02),
        ("alloc_free_host_1MiB", 0.01),
        ("queue_create_use", 0.75),
        ("upload_pageable_64MiB", 0.9),
        ("upload_pinned_64MiB", 1.05),
        ("fill_16B_pattern_64MiB", 0.01),
    ],
    rest: None,
};

pub fn of(device: Device) -> &'static [Benchmark] {
    match device {
        Device::OpenCl => {
            &[Benchmark { targets: &[("fill_16B_pattern_64MiB", 0.2)], rest: Some((1.3, 1.05)), ..OVERHEAD }]
        }
        Device::Cuda => &[
            Benchmark {
                source: "benchmarks/cuda_floor.c",
                reference: Reference::Own,
                most_runs: u16::MAX,
                targets: &[
                    ("launch", 0.5),
                    ("launch_with_event", 0.6),
                    ("launch_out_of_order", 1.15),
                    ("round_trip", 1.05),
                ],
                rest: None,
            },
            OVERHEAD,
            Benchmark {
                source: "benchmarks/sycl_streams.cpp",
                targets: &[
                    ("time_steps", 0.4),
                    ("solver_with_read_back", 0.7),
                    ("chain_of_events", 0.5),
                    ("no_pattern", 0.7),
                    ("wait_after_two", 1.0),
                    ("host_polls_a_flag", 1.2),
                    ("polls_after_each", 1.05),
                    ("fill_before_each", 1.05),
                ],
                ..OVERHEAD
            },
            Benchmark {
                source: "benchmarks/sycl_kernels.cpp",
                reference: Reference::Own,
                most_runs: 3,
                targets: &[("graph_replay", 1.1), ("chosen_group_size", 1.0 / 0.97)],
                rest: None,
            },
            Benchmark {
                source: "benchmarks/cuda_scaling.c",
                reference: Reference::OwnAlone,
                most_runs: 3,
                targets: &[("eight_threads", 1.0 / 0.9), ("million_allocations", 2.0), ("100k_events", 2.0)],
                rest: None,
            },
        ],
    }
}

/// One line of the table. Each figure is a median over the runs, and so is each ratio of a pair.
#[derive(Debug, Default, PartialEq)]
pub struct Row {
    name: String,
    nanoseconds: Option<f64>,
    reference: Option<f64>,
    ratio: Option<f64>,
    target: Option<f64>,
    peer_ratio: Option<f64>,
}

impl Benchmark {
    pub fn name(&self) -> &'static str {
        self.source.rsplit(['/', '.']).nth(1).unwrap_or(self.source)
    }

    /// The rows of the runs' outputs, or `None` if one lacks a figure.
    pub fn rows(&self, ours: &[String], theirs: &[String]) -> Option<Vec<Row>> {
        let row = |name: &str| {
            let (times, (references, peer_ratios)) = (
                column(ours, name, 1)?,
                match self.reference {
                    Reference::Peer => (column(theirs, name, 1)?, Vec::new()),
                    Reference::Own | Reference::OwnAlone => {
                        (column(ours, name, 2)?, column(theirs, name, 3)?)
                    }
                },
            );
            Some(Row {
                name: name.into(),
                ratio: median(
                    times.iter().zip(&references).map(|(time, reference)| time / reference).collect(),
                ),
                nanoseconds: median(times),
                reference: median(references),
                target: self.own_target(name).or(self.rest.map(|(each, _)| each)),
                peer_ratio: median(peer_ratios),
            })
        };
        ours.first()?.lines().map(|line| row(line.split(' ').next()?)).collect()
    }

    fn own_target(&self, row: &str) -> Option<f64> {
        self.targets.iter().find(|(name, _)| *name == row).map(|&(_, target)| target)
    }

    /// The mean of the rows that have no target of their own.
    pub fn geometric_mean(&self, rows: &[Row]) -> Option<Row> {
        let rest = rows.iter().filter(|row| self.own_target(&row.name).is_none());
        let logarithms: Vec<_> = rest.map(|row| row.ratio.map(f64::ln)).collect::<Option<_>>()?;
        let ratio = Some((logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp());
        Some(Row {
            name: "geometric mean, but for the fill".into(),
            ratio,
            target: Some(self.rest?.1),
            ..Row::default()
        })
    }
}

pub fn size_row(bytes: u64) -> Row {
    Row {
        name: "loader and adapter, in MB".into(),
        ratio: Some(bytes as f64 / 1e6),
        target: Some(5.0),
        ..Row::default()
    }
}

/// One field of a row, from each output.
fn column(outputs: &[String], row: &str, field: usize) -> Option<Vec<f64>> {
    let read = |output: &String| {
        let line = output.lines().find(|line| line.split(' ').next() == Some(row))?;
        line.split(' ').nth(field)?.parse().ok()
    };
    outputs.iter().map(read).collect()
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = |time: Option<f64>| match time {
            None => String::new(),
            Some(time @ ..1e3) => format!("{time:.0} ns"),
            Some(time @ ..1e6) => format!("{:.2} µs", time / 1e3),
            Some(time) => format!("{:.2} ms", time / 1e6),
        };
        let ratio =
            |ratio: Option<f64>, digits| ratio.map(|ratio| format!("{ratio:.digits$}")).unwrap_or_default();
        let verdict = self
            .ratio
            .zip(self.target)
            .map_or("", |(ratio, target)| if ratio <= target { "met" } else { "missed" });
        let (ours, reference) = (time(self.nanoseconds), time(self.reference));
        let [measured, target, peer] = [(self.ratio, 3), (self.target, 2), (self.peer_ratio, 3)]
            .map(|(value, digits)| ratio(value, digits));
        write!(f, "| {} | {ours} | {reference} | {measured} | {target} | {verdict} | {peer} |", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ratio_is_the_median_of_the_pairs_and_not_of_the_medians() {
        let runs = |times: [u32; 3]| times.map(|time| format!("round_trip {time}\n"));
        let rows = OVERHEAD.rows(&runs([100, 200, 900]), &runs([400, 100, 1000])).unwrap();
        assert_eq!(rows[0].to_string(), "| round_trip | 200 ns | 400 ns | 0.900 | 1.00 | met |  |");
        assert_eq!(OVERHEAD.rows(&runs([1, 2, 3]), &["WRONG".into()]), None);
    }
}
