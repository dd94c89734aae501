//! The modules that graphs hold: those that lost a handle while their kernels were being captured.

use hipshim_report::record::ModuleCopy;

use super::{Module, ModuleId, Table};
use crate::diag::Origin;
use crate::hip::{Function, Graph};

impl Table {
    /// Makes a new graph hold each postponed module that has one of its `kernels`, or all if those are not known.
    /// Returns the modules that no graph held before.
    pub fn hold_postponed(
        &mut self,
        graph: Graph,
        kernels: Option<&[Function]>,
    ) -> Vec<(ModuleCopy, Origin)> {
        let mut ids: Vec<_> = match kernels {
            Some(functions) => functions.iter().filter_map(|&it| self.store.owner_of_function(it)).collect(),
            None => self.postponed.clone(),
        };
        ids.retain(|&id| self.store.get(id).is_some_and(|module| module.refs.is_postponed));
        ids.sort_unstable();
        ids.dedup();
        let newly_held =
            ids.iter().filter_map(|&id| self.store.get(id)).filter(|module| module.refs.graphs == 0);
        let newly_held = newly_held.map(|module| (module.info(), module.origin.clone())).collect();
        self.hold(graph, ids);
        newly_held
    }

    /// Makes `graph` hold whatever `from` holds.
    pub fn copy_holds(&mut self, graph: Graph, from: Graph) {
        self.hold(graph, self.graphs.get(&from).cloned().unwrap_or_default());
    }

    fn hold(&mut self, graph: Graph, ids: Vec<ModuleId>) {
        for id in ids {
            let held = self.graphs.entry(graph).or_default();
            if !held.contains(&id) {
                held.push(id);
                self.store.update(id, |module: &mut Module| module.refs.graphs += 1);
            }
        }
    }

    /// Forgets a graph. Its references last until [`Self::end_holds`].
    pub fn take_holds(&mut self, graph: Graph) -> Vec<ModuleId> {
        self.graphs.remove(&graph).unwrap_or_default()
    }

    pub fn restore_holds(&mut self, graph: Graph, ids: Vec<ModuleId>) {
        self.graphs.insert(graph, ids);
    }

    /// The modules that nothing else holds wait for [`Self::release_postponed`].
    pub fn end_holds(&mut self, ids: Vec<ModuleId>) {
        for id in ids {
            self.store.update(id, |module| module.refs.graphs -= 1);
            self.release_later(id);
        }
    }
}
