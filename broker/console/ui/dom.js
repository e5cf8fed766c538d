// Makes elements. A string always becomes a text node, so nothing is ever parsed as markup.

/**
 * @typedef {Node | string | number | false | null | undefined | Child[]} Child
 * @typedef {string | number | boolean | null | undefined | ((event: any) => void)} Property
 * @typedef {Record<string, Property>} Properties
 */

/** The events that an element may handle, which `patch` carries over. */
export const HANDLERS = /** @type {const} */ (["onclick", "oninput", "onchange", "onsubmit"]);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Properties} properties @param {Child[]} children
 */
export const h = (tag, properties = {}, ...children) =>
  fill(document.createElement(tag), properties, children);

/** @param {string} tag @param {Properties} properties @param {Child[]} children */
export const svg = (tag, properties = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

/**
 * An absent child leaves an empty node, so that its siblings keep their places when it appears.
 * @param {Child} child
 * @returns {Node[]}
 */
export function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  return [child instanceof Node ? child : new Text(child === false ? "" : String(child ?? ""))];
}

/**
 * @template {Element} E
 * @param {E} element @param {Properties} properties @param {Child[]} children
 */
function fill(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name === "key" ? "data-key" : name, value === true ? "" : String(value));
    }
  }
  element.append(...nodes(children));
  return element;
}
