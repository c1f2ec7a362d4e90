"""The airline's tools. As in the reference, they enforce no policy, and its oddities are kept."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypedDict

from ...wire import Obj
from ...wire.jsonio import omit
from .common import calculate as calculate
from .common import think as think
from .common import transfer_to_human_agents as transfer_to_human_agents
from .state import Db, ToolError, find, readonly

_INSURANCE_PRICE = 30
_BAG_PRICE = 50
_NOW = "2024-05-15T15:00:00"
_RESERVATION_IDS = ("HATHAT", "HATHAU", "HATHAV")
_CERTIFICATE_IDS = ("certificate_3221322", "certificate_3221323", "certificate_3221324")
_AIRPORTS = {
    "SFO": "San Francisco", "JFK": "New York", "LAX": "Los Angeles", "ORD": "Chicago",
    "DFW": "Dallas", "DEN": "Denver", "SEA": "Seattle", "ATL": "Atlanta", "MIA": "Miami",
    "BOS": "Boston", "PHX": "Phoenix", "IAH": "Houston", "LAS": "Las Vegas", "MCO": "Orlando",
    "EWR": "Newark", "CLT": "Charlotte", "MSP": "Minneapolis", "DTW": "Detroit",
    "PHL": "Philadelphia", "LGA": "LaGuardia",
}  # fmt: skip

UserId = Annotated[str, "The customer's id, like 'ann_lee_1234'."]
ReservationId = Annotated[str, "The six-character reservation code."]
PaymentId = Annotated[str, "Id of a payment method in the customer's profile."]
Origin = Annotated[str, "IATA code of the departure airport."]
Destination = Annotated[str, "IATA code of the arrival airport."]
Day = Annotated[str, "A day, written YYYY-MM-DD."]
Cabin = Annotated[
    Literal["basic_economy", "economy", "business"], "Cabin for every flight of the trip."
]
Bags = Annotated[int, "Checked bags in all."]
PaidBags = Annotated[int, "Checked bags that are paid for."]


class Leg(TypedDict):
    flight_number: Annotated[str, "Like 'HAT001'."]
    date: Day


class Passenger(TypedDict):
    first_name: Annotated[str, "Given name."]
    last_name: Annotated[str, "Family name."]
    dob: Annotated[str, "Date of birth, YYYY-MM-DD."]


class Payment(TypedDict):
    payment_id: PaymentId
    amount: Annotated[float, "Dollars taken from this method."]


Legs = Annotated[list[Leg], "Every flight of the trip, in order."]
Passengers = Annotated[list[Passenger], "Everyone who travels."]


def get_user_details(db: Db, user_id: UserId) -> Obj:
    """Read a customer's profile, with payment methods and reservation codes."""
    return find(db["users"], user_id, "user")


def get_reservation_details(db: Db, reservation_id: ReservationId) -> Obj:
    """Read one reservation."""
    return find(db["reservations"], reservation_id, "user")  # the reference's wording


def list_all_airports() -> dict[str, str]:
    """List the airports served, each with its city."""
    return _AIRPORTS


def search_direct_flight(db: Db, origin: Origin, destination: Destination, date: Day) -> list[Obj]:
    """Find nonstop flights on a day."""
    flights = _route(readonly(db["flights"]).values(), origin, destination)
    return [offer for flight in flights if (offer := _offer(flight, date))]


def search_onestop_flight(
    db: Db, origin: Origin, destination: Destination, date: Day
) -> list[list[Obj]]:
    """Find pairs of flights with one connection on a day."""
    flights = readonly(db["flights"]).values()
    pairs: list[list[Obj]] = []
    for first in (flight for flight in flights if flight["origin"] == origin):
        arrival = first["scheduled_arrival_time_est"]
        for second in _route(flights, first["destination"], destination):
            # The unpadded day and the comparison of strings, even overnight, are the reference's.
            later = f"2024-05-{int(date[-2:]) + 1}" if "+1" in arrival else date
            if arrival > second["scheduled_departure_time_est"]:
                continue
            if (out := _offer(first, date)) and (onward := _offer(second, later)):
                pairs.append([{**out, "date": date}, {**onward, "date": later}])
    return pairs


def book_reservation(
    db: Db,
    user_id: UserId,
    origin: Origin,
    destination: Destination,
    flight_type: Annotated[Literal["one_way", "round_trip"], "Kind of trip."],
    cabin: Cabin,
    flights: Legs,
    passengers: Passengers,
    payment_methods: Annotated[list[Payment], "How the price is split."],
    total_baggages: Bags,
    nonfree_baggages: PaidBags,
    insurance: Annotated[Literal["yes", "no"], "Whether travel insurance is bought."],
) -> Obj:
    """Make a new reservation and charge for it."""
    user = find(db["users"], user_id, "user")
    legs = [_priced(db, leg, cabin, len(passengers)) for leg in flights]
    each = _fare(legs) + (_INSURANCE_PRICE if insurance == "yes" else 0)
    _pay(user, payment_methods, each * len(passengers) + _BAG_PRICE * nonfree_baggages)
    free = (id for id in _RESERVATION_IDS if id not in db["reservations"])
    reservation_id = next(free, _RESERVATION_IDS[-1])
    reservation = db["reservations"][reservation_id] = {
        "reservation_id": reservation_id,
        "user_id": user_id,
        "origin": origin,
        "destination": destination,
        "flight_type": flight_type,
        "cabin": cabin,
        "flights": legs,
        "passengers": passengers,
        "payment_history": payment_methods,
        "created_at": _NOW,
        "total_baggages": total_baggages,
        "nonfree_baggages": nonfree_baggages,
        "insurance": insurance,
    }
    user["reservations"].append(reservation_id)
    return reservation


def cancel_reservation(db: Db, reservation_id: ReservationId) -> Obj:
    """Cancel all of a reservation and refund it."""
    reservation = find(db["reservations"], reservation_id, "reservation")
    reservation["payment_history"] += [
        {"payment_id": payment["payment_id"], "amount": -payment["amount"]}
        for payment in reservation["payment_history"]
    ]
    reservation["status"] = "cancelled"
    return reservation


def update_reservation_flights(
    db: Db, reservation_id: ReservationId, cabin: Cabin, flights: Legs, payment_id: PaymentId
) -> Obj:
    """Replace a reservation's flights or cabin and settle the difference. \
List the flights that stay too."""
    reservation = find(db["reservations"], reservation_id, "reservation")
    seats = len(reservation["passengers"])
    booked: list[Obj] = reservation["flights"] if cabin == reservation["cabin"] else []
    legs = [_kept(booked, leg) or _priced(db, leg, cabin, seats) for leg in flights]
    _charge(db, reservation, payment_id, (_fare(legs) - _fare(reservation["flights"])) * seats)
    reservation["flights"] = legs  # the reference leaves `cabin` as it was
    return reservation


def update_reservation_baggages(
    db: Db,
    reservation_id: ReservationId,
    total_baggages: Bags,
    nonfree_baggages: PaidBags,
    payment_id: PaymentId,
) -> Obj:
    """Set a reservation's checked bags and charge for extra ones."""
    reservation = find(db["reservations"], reservation_id, "reservation")
    added = max(0, nonfree_baggages - reservation["nonfree_baggages"])
    _charge(db, reservation, payment_id, _BAG_PRICE * added)
    reservation.update(total_baggages=total_baggages, nonfree_baggages=nonfree_baggages)
    return reservation


def update_reservation_passengers(
    db: Db, reservation_id: ReservationId, passengers: Passengers
) -> Obj:
    """Replace a reservation's passenger details."""
    reservation = find(db["reservations"], reservation_id, "reservation")
    if len(passengers) != len(reservation["passengers"]):
        raise ToolError("number of passengers does not match")
    reservation["passengers"] = passengers
    return reservation


def send_certificate(
    db: Db, user_id: UserId, amount: Annotated[float, "Its value in dollars."]
) -> str | None:
    """Give a customer a travel certificate as compensation."""
    methods = find(db["users"], user_id, "user")["payment_methods"]
    for id in _CERTIFICATE_IDS:
        if id not in methods:
            methods[id] = {"source": "certificate", "amount": amount, "id": id}
            return f"Certificate {id} added to user {user_id} with amount {amount}."
    return None


def _route(flights: Iterable[Obj], origin: str, destination: str) -> list[Obj]:
    return [f for f in flights if f["origin"] == origin and f["destination"] == destination]


def _offer(flight: Obj, date: str) -> Obj | None:
    day = flight["dates"].get(date)
    return omit(flight, "dates") | day if day and day["status"] == "available" else None


def _priced(db: Db, leg: Leg, cabin: str, seats: int) -> Obj:
    number, date = leg["flight_number"], leg["date"]
    flight = find(readonly(db["flights"]), number, f"flight {number}")
    if date not in flight["dates"]:
        raise ToolError(f"flight {number} not found on date {date}")
    day = flight["dates"][date]
    if day["status"] != "available":
        raise ToolError(f"flight {number} not available on date {date}")
    if day["available_seats"][cabin] < seats:
        raise ToolError(f"not enough seats on flight {number}")
    return _with_price(leg, day["prices"][cabin], flight)


def _kept(booked: list[Obj], leg: Leg) -> Obj | None:
    for old in booked:
        if old["flight_number"] == leg["flight_number"] and old["date"] == leg["date"]:
            return _with_price(leg, old["price"], old)
    return None


def _with_price(leg: Leg, price: float, route: Obj) -> Obj:
    return {**leg, "price": price, "origin": route["origin"], "destination": route["destination"]}


def _fare(legs: list[Obj]) -> Any:
    return sum(leg["price"] for leg in legs)


def _pay(user: Obj, payments: list[Payment], total: float) -> None:
    methods = user["payment_methods"]
    for payment in payments:
        id = payment["payment_id"]
        method = find(methods, id, f"payment method {id}")
        prepaid = method["source"] in ("gift_card", "certificate")
        if prepaid and method["amount"] < payment["amount"]:
            raise ToolError(f"not enough balance in payment method {id}")
    if (paid := sum(payment["amount"] for payment in payments)) != total:
        raise ToolError(f"payment amount does not add up, total price is {total}, but paid {paid}")
    for payment in payments:
        method = methods[payment["payment_id"]]
        if method["source"] == "gift_card":
            method["amount"] -= payment["amount"]
        elif method["source"] == "certificate":
            del methods[payment["payment_id"]]


def _charge(db: Db, reservation: Obj, payment_id: str, charge: float) -> None:
    methods = db["users"][reservation["user_id"]]["payment_methods"]
    method = find(methods, payment_id, "payment method")
    if method["source"] == "certificate":
        raise ToolError("certificate cannot be used to update reservation")
    if method["source"] == "gift_card":
        if method["amount"] < charge:
            raise ToolError("gift card balance is not enough")
        method["amount"] -= charge
    if charge != 0:
        reservation["payment_history"].append({"payment_id": payment_id, "amount": charge})
