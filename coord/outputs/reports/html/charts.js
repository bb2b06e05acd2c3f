const options = {
  responsive: true,
  displaylogo: false,
  displayModeBar: true,
  modeBarButtons: [["toImage", "autoScale2d", "resetScale2d"]],
};

// Plotly zooms under a finger as under a mouse. Here a finger scrolls the page, and its tap shows
// a tooltip. That is decided for each event, since one laptop may have both.
function keepFingersFromZooming(chart) {
  let isFinger = false;
  chart.addEventListener("pointerdown", event => { isFinger = event.pointerType !== "mouse"; }, true);
  const hide = event => {
    if (isFinger && !event.target.closest(".modebar")) event.stopPropagation();
  };
  // After a tap the browser sends a mouse's events too. Its `mousemove` gives the tooltip.
  for (const type of ["touchstart", "touchmove", "touchend", "mousedown", "mouseup", "click", "dblclick"]) {
    chart.addEventListener(type, hide, {capture: true, passive: true});
  }
}

function drawCharts(within) {
  for (const chart of within.querySelectorAll(".chart")) {
    const figure = JSON.parse(chart.nextElementSibling.textContent);
    keepFingersFromZooming(chart);
    Plotly.newPlot(chart, figure.data, figure.layout, options);
  }
}

drawCharts(document);
