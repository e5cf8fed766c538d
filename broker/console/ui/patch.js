// Makes the page match a new drawing in place, so that focus, typing and selections survive.

import { HANDLERS, nodes } from "./dom.js";

/** @param {Element} parent @param {import("./dom.js").Child} content */
export function patch(parent, content) {
  const focused = document.activeElement;
  patchChildren(parent, nodes(content));
  // An element loses the focus when it is moved, as a row is when its rank changes.
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {Node} node @param {number} place */
function identity(node, place) {
  const key = node instanceof Element ? node.getAttribute("data-key") : null;
  return key === null ? `${node.nodeName} at ${place}` : `${node.nodeName} named ${key}`;
}

/** @param {Element} parent @param {Node[]} drawn */
function patchChildren(parent, drawn) {
  const present = [...parent.childNodes];
  const unclaimed = new Map(present.map((node, place) => [identity(node, place), node]));
  const children = drawn.map((node, place) => {
    const match = unclaimed.get(identity(node, place));
    unclaimed.delete(identity(node, place));
    if (match) patchNode(match, node);
    return match ?? node;
  });
  const kept = new Set(children);
  for (const node of present) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {Node} node @param {Node} drawn */
function patchNode(node, drawn) {
  if (node instanceof Element && drawn instanceof Element) {
    for (const name of new Set([...node.getAttributeNames(), ...drawn.getAttributeNames()])) {
      patchAttribute(node, name, drawn.getAttribute(name));
    }
    for (const name of HANDLERS) Reflect.set(node, name, Reflect.get(drawn, name));
    patchChildren(node, [...drawn.childNodes]);
  } else if (node.nodeValue !== drawn.nodeValue) {
    node.nodeValue = drawn.nodeValue;
  }
}

/** @param {Element} element @param {string} name @param {string | null} value */
function patchAttribute(element, name, value) {
  if (element.getAttribute(name) === value) return;
  if (value === null) element.removeAttribute(name);
  else element.setAttribute(name, value);
  // Once the user has touched a control, it no longer follows these attributes by itself.
  if (name === "checked" || name === "selected") Reflect.set(element, name, value !== null);
  if (name === "value" && element instanceof HTMLInputElement && element.value !== value) {
    element.value = value ?? "";
  }
}
