// What surrounds every page: the navigation and the banners.

import { h } from "../ui/dom.js";
import { sentence } from "../ui/format.js";
import { emptyState, pageHeader } from "../ui/panels.js";
import { href } from "./address.js";
import { cluster, throughput } from "./cluster.js";
import { outage } from "./resource.js";
import { retain } from "./screen.js";
import { themeSwitch } from "./theme.js";

/**
 * @typedef {import("../ui/dom.js").Child} Child
 * @typedef {object} Section
 * @property {string} slug
 * @property {string} title
 * @property {() => Child} index
 * @property {(name: string, tab?: string) => Child} [item]
 */

/** @param {Section[]} sections @param {string[]} path */
export function frame(sections, [slug, name, tab]) {
  const section = sections.find((it) => it.slug === slug);
  const page = (name ? section?.item?.(name, tab) : section?.index()) ?? notFound();
  const key = href([slug, name ?? ""]);
  document.title = [name, section?.title, "Tierlog"].filter(Boolean).join(" · ");
  retain(`visit ${key}`, (signal) => signal.addEventListener("abort", startReading));
  // Asked for on every page, so that the overview's chart has a past when it is opened.
  throughput();
  return h(
    "div",
    { class: "frame" },
    h("a", { class: "skip button", href: "#main", onclick: skip }, "Skip to content"),
    sidebar(sections, section),
    h("div", { class: "content" }, banners(), h("main", { id: "main", tabindex: -1, key }, page)),
  );
}

/** @param {Section[]} sections @param {Section | undefined} current */
function sidebar(sections, current) {
  const links = sections.map((it) =>
    h("a", { href: href([it.slug]), "aria-current": it === current && "page" }, it.title),
  );
  const logo = h("img", { src: "console/logo.svg", alt: "", width: 28, height: 28 });
  return h(
    "header",
    { class: "sidebar" },
    h("a", { class: "brand", href: href([]) }, logo, "Tierlog"),
    h("nav", { "aria-label": "Sections" }, links),
    themeSwitch(),
  );
}

function banners() {
  const trouble = outage();
  const retrying = " Trying again. What is shown may be out of date.";
  const sample = " This is a demo: its topics, groups and prices are all made up.";
  return h(
    "div",
    { class: "banners" },
    cluster().data?.demo && h("p", { class: "info" }, h("strong", {}, "Sample data."), sample),
    trouble &&
      h("p", { class: "bad", role: "alert" }, h("strong", {}, sentence(trouble.message)), retrying),
  );
}

function notFound() {
  const home = h("a", { href: href([]) }, "Go to the overview");
  return [pageHeader("Not found"), emptyState("The console has no such page", home)];
}

/** The link's own target would replace the address of the page. @param {Event} event */
function skip(event) {
  event.preventDefault();
  startReading();
}

function startReading() {
  document.getElementById("main")?.focus({ preventScroll: true });
  scrollTo(0, 0);
}
