//! Finds a function's loops, and orders its blocks so that each loop is in one piece.
//!
//! `goto` alone would do for control flow. But `#pragma unroll` needs a loop statement, and the host needs a
//! place where the lanes of a sub-group meet again before the next iteration.

use crate::ir::{Block, Unroll};

/// Loops that nest deeper, and cycles with several entries, are left as plain jumps.
const MAX_DEPTH: usize = 32;

#[derive(Debug, PartialEq, Eq)]
pub enum Node {
    Block(usize),
    /// The header is the first node of the body.
    Loop {
        header: usize,
        unroll: Option<Unroll>,
        body: Vec<Node>,
    },
}

/// Blocks that cannot be reached are left out. Apart from loops, every jump goes forward.
pub fn nest(blocks: &[Block]) -> Vec<Node> {
    let order = reverse_postorder(blocks);
    let mut graph = Graph {
        blocks,
        position: vec![0; blocks.len()],
        predecessors: vec![Vec::new(); blocks.len()],
        placed: vec![false; blocks.len()],
        seen_from: vec![usize::MAX; blocks.len()],
        steps_left: 8 * MAX_DEPTH * blocks.len(),
    };
    for (position, &block) in order.iter().enumerate() {
        graph.position[block] = position;
        blocks[block].exit.successors().into_iter().for_each(|next| graph.predecessors[next].push(block));
    }
    graph.arrange(&order, 0)
}

fn reverse_postorder(blocks: &[Block]) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; blocks.len()]);
    let mut path = vec![(0, blocks[0].exit.successors())];
    seen[0] = true;
    while let Some((block, successors)) = path.last_mut() {
        match successors.pop() {
            Some(next) if std::mem::replace(&mut seen[next], true) => {}
            Some(next) => path.push((next, blocks[next].exit.successors())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

struct Graph<'a> {
    blocks: &'a [Block],
    position: Vec<usize>,
    predecessors: Vec<Vec<usize>>,
    placed: Vec<bool>,
    /// The header whose loop was last searched through each block.
    seen_from: Vec<usize>,
    /// Keeps the search linear, whatever the graph.
    steps_left: usize,
}

impl Graph<'_> {
    /// At a depth above zero, `region` is a loop and starts with its header.
    fn arrange(&mut self, region: &[usize], depth: usize) -> Vec<Node> {
        let mut nodes = Vec::new();
        for (index, &block) in region.iter().enumerate() {
            if self.placed[block] {
                continue;
            }
            let may_start_a_loop = depth < MAX_DEPTH && (index > 0 || depth == 0);
            nodes.push(match may_start_a_loop.then(|| self.natural_loop(block)).flatten() {
                Some(members) => {
                    let body = self.arrange(&members, depth + 1);
                    let unroll = body.iter().find_map(|node| match node {
                        Node::Block(own) => self.blocks[*own].unroll,
                        Node::Loop { .. } => None,
                    });
                    Node::Loop { header: block, unroll, body }
                }
                None => {
                    self.placed[block] = true;
                    Node::Block(block)
                }
            });
        }
        nodes
    }

    /// The blocks from which `header` is reached again, in order, if it is the only way into them.
    fn natural_loop(&mut self, header: usize) -> Option<Vec<usize>> {
        let start = self.position[header];
        let mut pending: Vec<usize> = self.predecessors[header]
            .iter()
            .copied()
            .filter(|&block| self.position[block] >= start)
            .collect();
        if pending.is_empty() {
            return None;
        }
        let mut members = vec![header];
        self.seen_from[header] = header;
        while let Some(block) = pending.pop() {
            if self.position[block] < start || self.placed[block] {
                return None;
            }
            if std::mem::replace(&mut self.seen_from[block], header) != header {
                self.steps_left = self.steps_left.checked_sub(self.predecessors[block].len())?;
                members.push(block);
                pending.extend(&self.predecessors[block]);
            }
        }
        members.sort_by_key(|&block| self.position[block]);
        Some(members)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Exit, Operand};

    /// Shows the nesting of a graph that is given as each block's successors.
    fn shape(graph: &[&[usize]]) -> String {
        fn show(nodes: &[Node]) -> String {
            let show_node = |node: &Node| match node {
                Node::Block(block) => block.to_string(),
                Node::Loop { body, .. } => format!("({})", show(body)),
            };
            nodes.iter().map(show_node).collect::<Vec<_>>().join(" ")
        }
        let exit = |successors: &[usize]| match *successors {
            [next] => Exit::Jump(next),
            [then, otherwise] => Exit::Branch { condition: Operand::integer(0), then, otherwise },
            _ => Exit::Return(None),
        };
        let blocks: Vec<_> =
            graph.iter().map(|next| Block { exit: exit(next), ..Block::default() }).collect();
        show(&nest(&blocks))
    }

    #[test]
    fn a_loop_is_in_one_piece_even_if_its_exit_comes_first() {
        assert_eq!(shape(&[&[1], &[2, 3], &[], &[1]]), "0 (1 3) 2");
    }

    #[test]
    fn loops_nest_and_dead_blocks_go() {
        assert_eq!(shape(&[&[1], &[2], &[2, 3], &[1, 4], &[], &[2]]), "0 (1 (2) 3) 4");
    }

    #[test]
    fn a_cycle_with_two_entries_is_no_loop() {
        assert_eq!(shape(&[&[1, 2], &[2], &[1, 3], &[]]), "0 2 1 3");
    }
}
