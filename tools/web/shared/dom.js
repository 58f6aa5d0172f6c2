// Makes and finds elements. Nothing here parses markup, so a string is always shown as text.

/**
 * `props` are the element's properties, such as `className` or `onclick`. One with a hyphen, such as `aria-label`, is
 * an attribute. Children that are null, undefined or false are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {(Partial<HTMLElementTagNameMap[Tag]> & Record<`${string}-${string}`, string>) | null} [props]
 * @param {...(Node | string | null | undefined | false)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, props, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(props ?? {})) {
    if (key.includes('-')) element.setAttribute(key, String(value));
    else Object.assign(element, { [key]: value });
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} Class
 * @returns {T}
 */
export function byId(id, Class) {
  const element = document.getElementById(id);
  if (!(element instanceof Class)) throw new Error(`the page has no ${Class.name} with the id ${id}`);
  return element;
}
