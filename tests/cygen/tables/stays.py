"""A made-up table of hotel stays, whose rules the tests know."""

import numpy as np
import pandas as pd

COUNTRIES = {"Lyon": "France", "Paris": "France", "Graz": "Austria", "=Bern": "Switzerland"}
SECRETS = ("Zanzibar", "98765.43", "9876543", "guest17@", "7700017")


def stays(rows=1200):
    """Guests arrive on weekdays, stay 1 to 4 nights, and pay about 100 more in Paris."""
    random = np.random.default_rng(0)
    city = random.choice(list(COUNTRIES), rows, p=[0.2, 0.4, 0.3, 0.1])
    arrival = pd.Series(random.choice(pd.bdate_range("2019-01-01", "2024-12-31"), rows))
    table = pd.DataFrame(
        {
            "booking": 7_700_000 + np.arange(rows),
            "email": [f"guest{row}@example.org" for row in range(rows)],
            "city": city,
            "country": [COUNTRIES[name] for name in city],
            "arrival": arrival,
            "departure": arrival + pd.to_timedelta(random.integers(1, 5, rows), "D"),
            "price": np.round(random.normal(100 + 100 * (city == "Paris"), 10), 2),
            "tip": pd.array(
                np.where(random.random(rows) < 0.7, 0, 5 * random.integers(1, 9, rows))
            ),
            "paid": random.random(rows) < 0.8,
            "currency": "EUR",
            "note": None,
        }
    )
    table.loc[random.random(rows) < 0.1, "tip"] = None
    table.loc[17, ["city", "price"]] = "Zanzibar", 98765.43
    return table


def write_stays(path, table):
    """As a spreadsheet in much of Europe would save it."""
    options = {"sep": ";", "decimal": ",", "float_format": "%.2f", "date_format": "%d.%m.%Y"}
    table.to_csv(path, index=False, **options)
    return path


def read_stays(path):
    dates = {"parse_dates": ["arrival", "departure"], "date_format": "%d.%m.%Y"}
    return pd.read_csv(path, sep=";", decimal=",", **dates).replace("'=Bern", "=Bern")
