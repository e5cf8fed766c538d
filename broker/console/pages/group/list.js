// All consumer groups, the worst off first.

import { apiUrl } from "../../api/client.js";
import { href } from "../../shell/address.js";
import { fetched } from "../../shell/resource.js";
import { searchBox, searched } from "../../ui/controls.js";
import { counted } from "../../ui/format.js";
import { card, emptyState, link, pageHeader } from "../../ui/panels.js";
import { table } from "../../ui/table.js";
import { whenLoaded } from "../../ui/when-loaded.js";
import { GROUP, noGroups, worstFirst } from "./columns.js";

export function groupsPage() {
  /** @type {import("../../shell/resource.js").Resource<Api.Group[]>} */
  const groups = fetched(apiUrl("groups"), 3000);
  const found = searched(groups.data ?? [], (it) => it.group);
  const noMatch = emptyState("No group matches", "Try a shorter search.");
  const list = whenLoaded(groups, (all) => groupTable(found, all.length ? noMatch : noGroups()));
  const below = [
    "Lag and rates are in offsets. The worst off come first. Share groups are under ",
    link(href(["queues"]), "Queues"),
    ".",
  ];
  return [
    pageHeader("Groups", { below }),
    card(groups.data ? counted(found.length, "group") : "Groups", list, searchBox("Search groups")),
  ];
}

/** @param {Api.Group[]} groups @param {Node} empty */
export const groupTable = (groups, empty) =>
  table(worstFirst(groups), { columns: Object.values(GROUP), key: (it) => it.group, empty });
