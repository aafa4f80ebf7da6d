// Drawing on one band's canvas, in CSS pixels and the theme's colours.

/** The widths left of the lanes for their labels, and right of them so that a mark at the very end shows whole. */
const GUTTER = 112;
const RIGHT_MARGIN = 10;
/** The height of a band's heading, with its legend. */
const HEADING = 26;

/** Resolves the theme's custom properties, which a canvas cannot use by name. */
class Palette {
  constructor() {
    /** @type {Map<string, string>} */
    this.colours = new Map();
    this.font = getComputedStyle(document.body).fontFamily;
  }

  /** @param {string} name */
  get(name) {
    if (!this.colours.has(name)) {
      const probe = document.body.appendChild(document.createElement("i"));
      probe.style.color = `var(--${name})`;
      this.colours.set(name, getComputedStyle(probe).color);
      probe.remove();
    }
    return /** @type {string} */ (this.colours.get(name));
  }
}

class Pen {
  /**
   * Clears the canvas and fits it to its place on the page.
   * @param {HTMLCanvasElement} canvas
   * @param {number} height
   * @param {View} view
   * @param {Palette} palette
   */
  constructor(canvas, height, view, palette) {
    this.view = view;
    this.palette = palette;
    this.height = height;
    this.right = canvas.clientWidth - RIGHT_MARGIN;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.textBaseline = "middle";
  }

  /** @param {number} time */
  x(time) {
    return GUTTER + ((time - this.view.from) / this.view.length) * (this.right - GUTTER);
  }

  /**
   * The left edge and the width of the part of a span that is in view.
   * @param {Span} span
   * @param {number} [least] the smallest width
   */
  extent(span, least = 1) {
    const left = Math.max(this.x(span.at), GUTTER);
    return [left, Math.max(Math.min(this.x(span.until), this.right) - left, least)];
  }

  /**
   * @param {string} colour
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  box(colour, x, y, width, height) {
    this.context.fillStyle = this.palette.get(colour);
    this.context.fillRect(x, y, width, height);
  }

  /**
   * @param {string} colour
   * @param {number[][]} points
   * @param {{dash?: number[], width?: number}} style
   */
  line(colour, points, { dash = [], width = 1 } = {}) {
    this.trace(points);
    this.context.strokeStyle = this.palette.get(colour);
    this.context.lineWidth = width;
    this.context.lineJoin = "round";
    this.context.setLineDash(dash);
    this.context.stroke();
  }

  /**
   * @param {string} colour
   * @param {number[][]} points
   */
  shape(colour, points) {
    this.trace(points);
    this.context.fillStyle = this.palette.get(colour);
    this.context.fill();
  }

  /** @param {number[][]} points */
  trace(points) {
    this.context.beginPath();
    for (const [x, y] of points) {
      this.context.lineTo(x, y);
    }
  }

  /**
   * @param {string} colour
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   * @param {{dash?: number[], width?: number}} style
   */
  outline(colour, x, y, width, height, style = {}) {
    this.line(colour, [[x, y], [x + width, y], [x + width, y + height], [x, y + height], [x, y]], style);
  }

  /**
   * Fills a box with slanted lines.
   * @param {string} colour
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  hatch(colour, x, y, width, height) {
    this.within(x, y, width, height, () => {
      for (let left = x - height; left < x + width; left += 5) {
        this.line(colour, [[left, y + height], [left + height, y]]);
      }
    });
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   * @param {() => void} draw
   */
  within(x, y, width, height, draw) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(x, y, width, height);
    this.context.clip();
    draw();
    this.context.restore();
  }

  /**
   * Writes text, or the first of several wordings that fits in `room`, and returns its width.
   * @param {string} colour
   * @param {string | string[]} wordings
   * @param {number} x
   * @param {number} y
   * @param {{align?: CanvasTextAlign, bold?: boolean, room?: number}} style
   */
  text(colour, wordings, x, y, { align = "left", bold = false, room = Infinity } = {}) {
    this.context.font = `${bold ? 650 : 400} 11px ${this.palette.font}`;
    const text = [wordings].flat().find((wording) => this.context.measureText(wording).width <= room) || "";
    this.context.textAlign = align;
    this.context.fillStyle = this.palette.get(colour);
    this.context.fillText(text, x, y + 0.5);
    return this.context.measureText(text).width;
  }

  /**
   * Names a lane, in the gutter.
   * @param {string} text
   * @param {number} y
   */
  label(text, y) {
    this.text("quiet", [text, `${text.slice(0, 7)}…${text.slice(-7)}`], GUTTER - 8, y, { align: "right", room: GUTTER - 8 });
  }

  /**
   * Writes a band's name and its legend, whose samples each draw themselves 16 pixels wide.
   * @param {string} name
   * @param {Record<string, (x: number, y: number) => void>} legend
   */
  heading(name, legend) {
    const y = HEADING / 2 + 2;
    this.text("text", name, 0, y, { bold: true });
    let x = GUTTER;
    for (const [meaning, sample] of Object.entries(legend)) {
      sample(x, y);
      x += 21 + this.text("quiet", meaning, x + 21, y) + 14;
    }
  }
}
