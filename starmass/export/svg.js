// Saves a chart as vectors on white. Plotly's own camera would embed WebGL traces as a bitmap,
// and keep a dark theme's pale text.
(() => {
  if (window.saveChartAsSvg) return;

  window.saveChartAsSvg = (chart) => {
    const { filename } = chart._context.toImageButtonOptions;
    const axis = { gridcolor: "#e6e6e6", linecolor: "#999", automargin: true };
    const font = { family: "Helvetica, Arial, sans-serif", color: "#222", size: 13 };
    const layout = {
      ...chart.layout,
      template: { layout: { font, xaxis: axis, yaxis: axis } },
      font,
      margin: { ...chart.layout.margin, l: 70, b: 56 },
      paper_bgcolor: "white",
      plot_bgcolor: "white",
    };
    const width = Math.max(chart.clientWidth, 720);
    let height = chart.clientHeight;
    if (filename.startsWith("simulated")) {
      const corner = { x: 0.995, xanchor: "right", y: 1, yanchor: "top", pad: { t: 6 } };
      layout.title = { text: "Simulated data", font: { size: 13, color: "#b34700" }, ...corner };
      layout.margin = { ...layout.margin, t: (layout.margin?.t ?? 0) + 24 };
      height += 24;
    }
    const data = chart.data.map((trace) => ({
      ...trace,
      type: trace.type === "scattergl" ? "scatter" : trace.type,
    }));
    Plotly.downloadImage({ data, layout }, { format: "svg", filename, width, height });
  };

  // The camera in a chart's toolbar, or the button with the key svg_NAME for the chart NAME.
  const chartOf = (target) => {
    if (target.closest('.modebar-btn[data-title^="Download plot"]'))
      return target.closest(".js-plotly-plot");
    const key = target.closest('[class*="st-key-svg_"]')?.className.match(/st-key-svg_(\S+)/);
    return key && document.querySelector(`.st-key-${key[1]} .js-plotly-plot`);
  };
  const onClick = (event) => {
    const chart = chartOf(event.target);
    if (!chart) return;
    event.stopPropagation();
    window.saveChartAsSvg(chart);
  };
  document.addEventListener("click", onClick, { capture: true });
})();
