// MLflow applies a stored view only if the URL has no filter, and then writes the view's filter
// into the URL. So a reload or Back loses the view's columns and charts. Its menu of views also
// opens every view on the table.
function keepViewsOpen(chartKinds) {
  const VIEW = "viewStateShareKey";
  const MODE = "compareRunsMode";
  const FILTERS = [
    ...["searchFilter", "orderByKey", "orderByAsc", "startTime"],
    ...["lifecycleFilter", "modelVersionFilter", "datasetsFilter"],
  ];
  const replaceState = history.replaceState.bind(history);
  // The URL before its filter was removed. The user may have edited that filter.
  let requestedHash = null;

  function parseFilteredView() {
    const [path, query] = location.hash.split("?");
    const parameters = new URLSearchParams(query);
    return parameters.has(VIEW) && parameters.has(FILTERS[0]) ? { path, parameters } : null;
  }

  function removeFilter() {
    const view = parseFilteredView();
    requestedHash = view && location.hash;
    if (view) {
      for (const name of FILTERS) view.parameters.delete(name);
      replaceState(history.state, "", `${view.path}?${view.parameters}`);
    }
  }

  function navigate(hash) {
    replaceState(history.state, "", hash);
    dispatchEvent(new PopStateEvent("popstate", { state: history.state }));
  }

  // MLflow calls this when it has applied a view.
  history.replaceState = (...values) => {
    replaceState(...values);
    const view = parseFilteredView();
    if (!view) return;
    const isChart = chartKinds.some((kind) => view.parameters.get(VIEW).startsWith(kind));
    const chartHash = isChart && !view.parameters.has(MODE) && `${location.hash}&${MODE}=CHART`;
    const hash = requestedHash || chartHash;
    requestedHash = null;
    if (hash && hash !== location.hash) setTimeout(navigate, 0, hash);
  };
  addEventListener("popstate", (event) => event.isTrusted && removeFilter());
  removeFilter();
}

// By default MLflow shows its pages for language models, and covers the table with its assistant.
for (const [key, value] of [
  ["mlflow.workflowType_v1", "machine_learning"],
  ["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", true],
]) {
  if (localStorage.getItem(key) === null) localStorage.setItem(key, JSON.stringify(value));
}
