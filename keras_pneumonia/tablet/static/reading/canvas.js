// Grey pictures to and from a canvas.

export function rgbaOf(source, width, height) {
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.drawImage(source, 0, 0);
  source.close();
  return context.getImageData(0, 0, width, height).data;
}

export function draw({ grey, width, height }, canvas) {
  const image = new ImageData(width, height), words = new Uint32Array(image.data.buffer);
  for (let i = 0; i < grey.length; i++) words[i] = 0xff000000 | (grey[i] * 0x010101);
  Object.assign(canvas, { width, height }).getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}
