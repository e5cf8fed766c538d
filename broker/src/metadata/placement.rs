//! Chooses brokers for replicas: across racks first, and then evenly. No I/O.

use tierlog_protocol::NodeId;

use super::{Image, Nodes};

#[derive(Clone, Debug)]
struct Site {
    node: NodeId,
    rack: Option<String>,
    is_down: bool,
    replicas: usize,
    leaders: usize,
}

/// Knows the brokers that are not being drained, and counts what it is shown or has placed.
#[derive(Clone, Debug)]
pub struct Planner {
    sites: Vec<Site>,
    /// Breaks ties, so that neither small topics nor a failed broker's leaders pile up on one broker.
    turn: usize,
}

impl Planner {
    pub fn new(image: &Image, turn: usize) -> Self {
        let sites = image.members().filter(|member| !member.is_draining).map(|member| Site {
            node: member.node,
            rack: member.rack.clone(),
            is_down: !image.is_serving(member.node),
            replicas: 0,
            leaders: 0,
        });
        Self { sites: sites.collect(), turn }
    }

    /// With the load of every partition counted.
    pub fn loaded(image: &Image) -> Self {
        let mut planner = Self::new(image, 0);
        image.partitions().for_each(|partition| planner.count(partition.target()));
        planner
    }

    pub fn brokers_up(&self) -> usize {
        self.sites.iter().filter(|site| !site.is_down).count()
    }

    pub fn has(&self, node: NodeId) -> bool {
        self.site(node).is_some()
    }

    /// For a new partition. Fewer than `factor` if there are too few brokers.
    pub fn place(&mut self, factor: usize) -> Nodes {
        let leader = self.best(self.turn, |site| Some((site.is_down, 0, site.leaders)));
        let mut replicas = Nodes::from_iter(leader);
        self.fill(&mut replicas, factor);
        self.count(&replicas);
        replicas
    }

    /// `replicas`, with others in place of those on brokers that are being drained, and up to `factor`.
    pub fn refill(&mut self, replicas: &Nodes, factor: usize) -> Nodes {
        let mut new = Nodes::from_iter(replicas.iter().copied().filter(|node| self.has(*node)));
        self.fill(&mut new, factor);
        self.discount(replicas);
        self.count(&new);
        new
    }

    /// Moves replicas to brokers that have at least two fewer, or that add a rack. Then does the
    /// same with the preferred leaders.
    pub fn even_out(mut self, partitions: &mut [&mut Nodes]) {
        partitions.iter().for_each(|replicas| self.count(replicas));
        for replicas in partitions.iter_mut() {
            for place in 0..replicas.len() {
                self.discount(replicas);
                let old = replicas.remove(place);
                let rank = |site: &Site| (self.rack_mates(site, replicas), site.replicas);
                let is_free = |site: &Site| !site.is_down && !replicas.contains(&site.node);
                let best = self.best(self.turn, |site| is_free(site).then(|| rank(site)));
                let rank_of = |node| self.site(node).map(rank);
                let gains = |new: &NodeId| rank_of(old).is_none_or(|old| rank_of(*new) < Some(old));
                replicas.insert(place, best.filter(gains).unwrap_or(old));
                self.count(replicas);
            }
        }
        for replicas in partitions.iter_mut() {
            self.discount(replicas);
            let leaders =
                |node| self.site(node).filter(|it| !it.is_down).map_or(usize::MAX, |it| it.leaders);
            let place = (0..replicas.len()).min_by_key(|&place| leaders(replicas[place]));
            replicas.swap(0, place.unwrap_or(0));
            self.count(replicas);
        }
    }

    fn fill(&self, replicas: &mut Nodes, factor: usize) {
        let count = self.sites.len().max(2);
        let shift = self.turn + 1 + self.turn / count % (count - 1);
        while replicas.len() < factor {
            let rank = |site: &Site| (site.is_down, self.rack_mates(site, replicas), site.replicas);
            let Some(next) =
                self.best(shift, |it| (!replicas.contains(&it.node)).then(|| rank(it)))
            else {
                return;
            };
            replicas.push(next);
        }
    }

    /// The broker of the least rank, or of several the first from `start` on.
    fn best<R: Ord>(&self, start: usize, rank: impl Fn(&Site) -> Option<R>) -> Option<NodeId> {
        let (before, after) = self.sites.split_at(start.checked_rem(self.sites.len())?);
        let ranked = after.iter().chain(before).filter_map(|site| Some((rank(site)?, site.node)));
        ranked.min_by(|one, other| one.0.cmp(&other.0)).map(|(_, node)| node)
    }

    fn rack_mates(&self, site: &Site, replicas: &[NodeId]) -> usize {
        let others = replicas.iter().filter_map(|&node| self.site(node));
        others.filter(|other| other.rack.is_some() && other.rack == site.rack).count()
    }

    fn site(&self, node: NodeId) -> Option<&Site> {
        self.sites
            .binary_search_by_key(&node, |site| site.node)
            .ok()
            .map(|place| &self.sites[place])
    }

    fn count(&mut self, replicas: &[NodeId]) {
        self.turn += 1;
        self.weigh(replicas, 1);
    }

    fn discount(&mut self, replicas: &[NodeId]) {
        self.weigh(replicas, -1);
    }

    fn weigh(&mut self, replicas: &[NodeId], weight: isize) {
        for site in self.sites.iter_mut().filter(|site| replicas.contains(&site.node)) {
            site.replicas = site.replicas.saturating_add_signed(weight);
            if replicas.first() == Some(&site.node) {
                site.leaders = site.leaders.saturating_add_signed(weight);
            }
        }
    }
}
