//! Builds the tree: splits the graph, fuses, and finds one band after another.

use super::graph::Graph;
use super::rows::{RowProblem, Wanted};
use super::{Fusion, Options};
use crate::presburger::{Aff, Budget, Error, Params, Result, Row, Set};
use crate::schedule::{Band, Member, Node};

const USUAL_COEFFICIENT: u32 = 4;

pub(super) struct Search<'a> {
    pub params: Params,
    pub options: &'a Options,
    pub budget: &'a mut Budget,
}

/// A band's rows, each with an entry for each statement, and the graph with their directions fixed.
struct Rows {
    rows: Vec<Vec<Row>>,
    /// The number of leading rows that are coincident.
    coincident: usize,
    graph: Graph,
}

/// Statements that are to share a band.
struct Cluster {
    members: Vec<usize>,
    band: Rows,
    /// The greatest depth and number of coincident rows that any of its parts has alone.
    quality: (usize, usize),
}

impl Search<'_> {
    pub fn schedule(&mut self, graph: Graph) -> Result<Node> {
        let islands = graph.islands();
        if islands.len() > 1 {
            return Ok(Node::Set(self.each(&graph, &islands)?));
        }
        let cycles = graph.cycles();
        let is_complete = graph.statements.iter().all(|statement| statement.free.is_empty());
        if cycles.len() > 1 && (is_complete || self.options.fusion == Fusion::Never) {
            return Ok(Node::Sequence(self.each(&graph, &cycles)?));
        }
        if cycles.len() > 1 && self.options.fusion == Fusion::Harmless {
            let mut children = Vec::new();
            for Cluster { band, .. } in self.clusters(&graph, cycles)? {
                children.push(self.filtered(&band.graph.clone(), |this| this.continue_with(band))?);
            }
            return Ok(if children.len() > 1 {
                Node::Sequence(children)
            } else {
                std::mem::take(&mut children[0].children_mut()[0])
            });
        }
        let band = self.band(graph)?;
        self.continue_with(band)
    }

    fn filtered(&mut self, graph: &Graph, child: impl FnOnce(&mut Self) -> Result<Node>) -> Result<Node> {
        let filter = graph.statements.iter().map(|s| Set::universe(self.params.clone(), s.tuple.clone())).collect();
        Ok(Node::filter(filter, child(self)?))
    }

    fn each(&mut self, graph: &Graph, groups: &[Vec<usize>]) -> Result<Vec<Node>> {
        groups
            .iter()
            .map(|members| graph.part(members))
            .map(|part| self.filtered(&part, |this| this.schedule(part.clone())))
            .collect()
    }

    /// The subtree that starts with `band`, or with something else if that has no rows.
    fn continue_with(&mut self, mut band: Rows) -> Result<Node> {
        let permutable = !band.rows.is_empty();
        if !permutable {
            let cycles = band.graph.cycles();
            if cycles.len() > 1 {
                return Ok(Node::Sequence(self.each(&band.graph, &cycles)?));
            }
            if !band.graph.edges.iter().any(|edge| edge.is_validity) {
                return Ok(Node::Leaf);
            }
            let row = RowProblem::carrying_row(&band.graph, self.params.len(), self.budget)?;
            self.push(
                &mut band,
                row.ok_or_else(|| Error::invalid("found no affine schedule that respects the validity pairs"))?,
            )?;
        }
        let Rows { rows, coincident, mut graph } = band;
        let member = |(at, row): (usize, &Vec<Row>)| {
            let parts = graph
                .statements
                .iter()
                .zip(row)
                .map(|(s, row)| Aff::from_row(self.params.clone(), s.tuple.clone(), row.clone()));
            Member { schedule: parts.collect(), coincident: at < coincident, ..Member::default() }
        };
        let band = Band { permutable, ..Band::new(rows.iter().enumerate().map(member)) };
        graph.keep_ties(&rows, self.params.len(), self.budget)?;
        Ok(Node::band(band, self.schedule(graph)?))
    }

    fn push(&mut self, band: &mut Rows, row: Vec<Row>) -> Result<()> {
        for (statement, own) in band.graph.statements.iter_mut().zip(&row) {
            statement.fix(own, self.params.len(), self.budget)?;
        }
        band.rows.push(row);
        Ok(())
    }

    /// As many permutable rows as there are, coincident ones first.
    fn band(&mut self, mut graph: Graph) -> Result<Rows> {
        loop {
            let band = self.band_without_conditions(graph.clone())?;
            if !graph.localize(&band.rows, self.params.len(), self.budget)? {
                return Ok(band);
            }
        }
    }

    fn band_without_conditions(&mut self, graph: Graph) -> Result<Rows> {
        let mut band = Rows { rows: Vec::new(), coincident: 0, graph };
        let has_coincidence = band.graph.edges.iter().any(|edge| edge.is_coincidence);
        // A distance without an affine bound must not end the band.
        let may_be_unbounded = band.graph.edges.iter().any(|edge| edge.is_proximity);
        let may_be_steep = self.options.max_coefficient == Options::default().max_coefficient;
        let max_coefficient = if may_be_steep { USUAL_COEFFICIENT } else { self.options.max_coefficient };
        let mut wanted = Wanted { coincident: has_coincidence, close: true, max_coefficient, is_steep: false };
        while band.graph.statements.iter().any(|statement| !statement.free.is_empty()) {
            match RowProblem::band_row(&band.graph, self.params.len(), wanted, self.budget)? {
                Some(row) => {
                    band.coincident += usize::from(wanted.coincident || !has_coincidence);
                    self.push(&mut band, row)?;
                }
                None if wanted.coincident => wanted.coincident = false,
                None if may_be_steep && !wanted.is_steep => wanted.is_steep = true,
                None if wanted.close && may_be_unbounded => wanted.close = false,
                None => break,
            }
        }
        Ok(band)
    }

    /// Merges each component into the latest cluster that it is close to and can join without harm.
    fn clusters(&mut self, graph: &Graph, cycles: Vec<Vec<usize>>) -> Result<Vec<Cluster>> {
        let mut clusters: Vec<Cluster> = Vec::new();
        'cycles: for members in cycles {
            let band = self.band(graph.part(&members))?;
            let quality = (band.rows.len(), band.coincident);
            for cluster in clusters.iter_mut().rev() {
                let joins = |a: &usize, b: &usize| members.contains(a) && cluster.members.contains(b);
                let links: Vec<_> =
                    graph.edges.iter().filter(|e| joins(&e.source, &e.sink) || joins(&e.sink, &e.source)).collect();
                let wanted = (quality.0.max(cluster.quality.0), quality.1.max(cluster.quality.1));
                if wanted.0 > 0 && links.iter().any(|edge| edge.is_proximity) {
                    let together = [&cluster.members[..], &members].concat();
                    let fused = self.band(graph.part(&together))?;
                    if fused.rows.len() >= wanted.0 && fused.coincident >= wanted.1 {
                        *cluster = Cluster { members: together, band: fused, quality: wanted };
                        continue 'cycles;
                    }
                }
                // It cannot move in front of what it depends on.
                if links.iter().any(|edge| edge.is_validity) {
                    break;
                }
            }
            clusters.push(Cluster { members, band, quality });
        }
        Ok(clusters)
    }
}
