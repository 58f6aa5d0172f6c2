// Turns the mouse, the wheel and fingers into pans, zooms and clicks.

/** @typedef {[number, number]} Pixel */
/**
 * @typedef {object} Gestures
 * @property {(right: number, down: number) => void} pan
 * @property {(factor: number, at: Pixel) => void} zoom
 * @property {(at: Pixel) => void} click
 * @property {(at: Pixel | undefined) => void} hover
 */

/** A press that moves less than this is a click. */
const CLICK_PIXELS_MAX = 4;
const WHEEL_PIXELS_PER_DOUBLING = 300;
const PIXELS_PER_LINE = 32;

/**
 * @param {HTMLElement} element
 * @param {Gestures} on
 */
export function listenForGestures(element, on) {
  /** @type {Map<number, Pixel>} */
  const pressed = new Map();
  let travelled = 0;
  /** @type {(event: MouseEvent) => Pixel} */
  const pixelOf = ({ offsetX, offsetY }) => [offsetX, offsetY];
  /** @type {(a: Pixel, b: Pixel) => number} */
  const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

  element.onpointerdown = (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    travelled = pressed.size === 0 ? 0 : Infinity;
    pressed.set(event.pointerId, pixelOf(event));
  };
  element.onpointermove = (event) => {
    const [from, to] = [pressed.get(event.pointerId), pixelOf(event)];
    on.hover(to);
    if (!from) return;
    pressed.set(event.pointerId, to);
    travelled += distance(from, to);
    const other = [...pressed.values()].find((pixel) => pixel !== to);
    if (other) on.zoom(Math.max(1, distance(to, other)) / Math.max(1, distance(from, other)), other);
    else if (travelled > CLICK_PIXELS_MAX) on.pan(to[0] - from[0], to[1] - from[1]);
  };
  element.onpointerup = (event) => {
    if (pressed.delete(event.pointerId) && travelled <= CLICK_PIXELS_MAX) on.click(pixelOf(event));
  };
  element.onpointercancel = ({ pointerId }) => pressed.delete(pointerId);
  element.onpointerleave = () => on.hover(undefined);
  element.ondblclick = (event) => on.zoom(2, pixelOf(event));
  element.addEventListener(
    'wheel',
    (event) => {
      event.preventDefault();
      // A pinch on a touchpad comes as small steps with the control key.
      const pixels = event.deltaY * (event.deltaMode === 0 ? 1 : PIXELS_PER_LINE) * (event.ctrlKey ? 4 : 1);
      on.zoom(2 ** (-pixels / WHEEL_PIXELS_PER_DOUBLING), pixelOf(event));
    },
    { passive: false },
  );
}
