// Makes a canvas ready to be drawn on in CSS pixels.

/** Finer screens than this gain little, and cost four times as much to fill. */
const PIXEL_RATIO_MAX = 2;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {{width: number, height: number}} size
 */
export function cleared(canvas, { width, height }) {
  const ratio = Math.min(devicePixelRatio, PIXEL_RATIO_MAX);
  const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = canvas.getContext('2d');
  if (!pen) throw new Error('this browser cannot draw on a canvas');
  pen.setTransform(ratio, 0, 0, ratio, 0, 0);
  pen.clearRect(0, 0, width, height);
  return pen;
}
