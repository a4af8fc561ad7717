"""A SkyServer on loopback. It runs the SQL that it is sent, in DuckDB, on a mock survey."""

import csv
import io
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import duckdb
import numpy as np
import pandas as pd

PATH_PATTERN = re.compile(r"/dr(1[6-9])/en/tools/search/x_results\.aspx")
ERROR_PAGE = "<html><head>\n<title>Skyserver Error</title></head><body><h3>{}</h3></body></html>\n"
PHOTOMETRY_PREFIXES = ("modelMag_", "cModelMag_", "err_", "extinction_")
LOG_TABLES = {
    "galSpecExtra": "lgm_tot_p50",
    "stellarMassPassivePort": "logMass",
    "stellarMassStarformingPort": "logMass",
    "stellarMassPCAWiscBC03": "mstellar_median",
    "stellarMassPCAWiscM11": "mstellar_median",
    "stellarMassFSPSGranEarlyDust": "logMass",
    "stellarMassFSPSGranEarlyNoDust": "logMass",
    "stellarMassFSPSGranWideDust": "logMass",
    "stellarMassFSPSGranWideNoDust": "logMass",
}
# Each mass catalogue is offset by its own amount, so that a test can tell which one was read.
MASS_OFFSETS = {table: 0.01 * (number + 1) for number, table in enumerate(LOG_TABLES)}


def build_skyserver_tables(mock):
    """Convert a mock survey to SkyServer's tables, with the edge cases of the real ones."""
    raw = mock.raw.rename(columns={"redshift": "z"})
    mass = raw["Chabrier_MILES_total_mass"]
    photometry = [name for name in raw if name.startswith(PHOTOMETRY_PREFIXES)]
    spectra = raw.drop(columns=[mass.name, *photometry, *raw.filter(like="dist_")])
    spectra = spectra.assign(bestObjID=1237650000000000001 + np.arange(len(raw)))

    # The denser slice has spectra but no photometry; the quasars have both.
    spectra_only = mock.positions[~mock.positions["redshift"].isin(raw["z"])]
    index = np.arange(len(spectra_only))
    spectra_only = spectra_only.rename(columns={"redshift": "z"}).assign(
        specObjID=(index + 1).astype("uint64"), plate=300 + index // 10, bestObjID=0
    )
    quasars = spectra.head(20).assign(specObjID=lambda t: t["specObjID"] + 1, **{"class": "QSO"})
    spec = pd.concat([spectra, spectra_only, quasars], ignore_index=True).fillna(
        {"class": "GALAXY"}
    )
    spec["zWarning"] = np.where(spec["fiberID"] == 1, 4, 0)

    # Only BOSS spectra have NOQSO values; a tenth of BOSS galaxies are misclassified as quasars.
    is_boss = spec["plate"] >= spec["plate"][: len(raw)].quantile(0.2)
    spec["instrument"] = np.where(is_boss, "BOSS", "SDSS")
    for name, unset in {"z": 0.0, "class": "", "zWarning": 0}.items():
        spec[f"{name}_noqso"] = spec[name].where(is_boss, unset)
    spec.loc[is_boss & (spec["class"] == "QSO"), "class_noqso"] = "STAR"
    spec.loc[is_boss & (spec.index % 10 == 3), ["z", "class", "zWarning"]] = [2.5, "QSO", 4]
    is_boss = is_boss[: len(raw)].to_numpy()

    # A missing mass is a code or an absent row, and the fits' BOSS ids are not SpecObj's.
    is_listed = mass.notna() | (raw.index % 2 == 0)
    older_ids = raw["specObjID"] - np.uint64(2048) * is_boss
    firefly = raw[["plate", "mjd", "fiberID"]].assign(
        SPECOBJID=older_ids,
        Chabrier_MILES_total_mass=mass.fillna(-9999),
        Chabrier_ELODIE_total_mass=(mass / 2).fillna(-9999),
    )
    tables = {
        "SpecObj": spec,
        "PhotoObj": raw[photometry].assign(objID=spectra["bestObjID"], z=raw["modelMag_z"]),
        "sdssEbossFirefly": firefly[is_listed],
    }
    for table, column in LOG_TABLES.items():
        logs = np.log10(mass) + MASS_OFFSETS[table]
        if "Wisc" in table:  # a fit with a warning has an unreliable mass
            columns = {column: logs.fillna(5.0), "warning": logs.isna().astype(int)}
        else:
            columns = {column: logs if "Gran" in table else logs.fillna(-9999)}
        if table == "galSpecExtra":  # DR8's spectra only
            tables[table] = raw[["specObjID"]].assign(**columns)[is_listed & ~is_boss]
        else:
            fibers = raw[["plate", "mjd", "fiberID"]]
            tables[table] = fibers.assign(specObjID=older_ids, **columns)[is_listed]
    return tables


class SkyServer(ThreadingHTTPServer):
    """`queries` lists the SQL received. `fault_hook(sql, body)` may return a (status, body)."""

    def __init__(self, tables):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.database = duckdb.connect(config={"threads": 1})
        for name, table in tables.items():
            self.database.from_df(table).create(name)
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.queries, self.releases = [], set()
        self.max_rows = 500_000
        self.fault_hook = lambda sql, body: None

    def close(self):
        self.shutdown()
        self.server_close()

    def execute_sql(self, sql):
        self.queries.append(sql)
        if len(sql) > 8192 or not re.match(r"\s*SELECT", sql) or re.search(r";|UNION|WITH ", sql):
            return 200, f'#Table1\nerror_message\n"error: must be a select statement: {sql}"\n'
        try:
            result = self.database.cursor().execute(sql)
        except duckdb.Error as error:
            return 200, ERROR_PAGE.format(error)
        body = io.StringIO()
        body.write("#Table1\n")
        header = [column[0] for column in result.description]
        csv.writer(body, lineterminator="\n").writerows([header, *result.fetchmany(self.max_rows)])
        return self.fault_hook(sql, body.getvalue()) or (200, body.getvalue())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if release := PATH_PATTERN.fullmatch(url.path):
            self.server.releases.add(int(release[1]))
            status, text = self.server.execute_sql(parse_qs(url.query)["cmd"][0])
        else:
            status, text = 404, "Not found"
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
