"""A quantity is a number with its unit, a date is a date, and money has its currency."""

import pytest

from redraft.checks.base import Claim, Inquiry, Unmet
from redraft.checks.rulings import Ruling, Rulings
from redraft.schemas.recipe import Role
from redraft.text.values import altered, not_in_source


def new(text, source):
    return [value.text for value in not_in_source(text, source, ["numbers"])]


@pytest.mark.parametrize(
    ("text", "source", "value"),
    [
        ("Each has 15 g of iron.", "iron: 15 mg", "15 g"),
        ("It draws 65 W.", "humidity 65%, 44kHz", "65 W"),
        ("It runs on 44 V.", "humidity 65%, 44kHz", "44 V"),
        ("A 3 MW laser", "3 mW", "3 MW"),
        ("It stores 5 kW.", "5 kWh", "5 kW"),
        ("It has 64 MB.", "64 gigabytes", "64 MB"),
        ("Within 14 weeks.", "within 14 days", "14 weeks"),
        ("A 6-year plan", "6 months", "6-year"),
        ("Bake at 180 °F.", "180°C", "180 °F"),
        ("It is 12 inches wide.", "10–12 cm", "12 inches"),
        ("It weighs 10 kg.", "10–12 cm", "10 kg"),
        ("It weighs 4 g.", '{"weight_kg": 4}', "4 g"),
        ("It has 8 grams.", "Salt (mg): 8", "8 grams"),
        ("It has 21 g.", "21 mg, packed on 2025-02-21", "21 g"),
        ("Lieferung in 3 Wochen", "delivery: 3 days", "3 Wochen"),
        ("Il pèse 2 grammes.", "Gewicht: 2 Kilogramm", "2 grammes"),
        ("Весит 2 грамма", "2 kg", "2 грамма"),
        ("It costs $25.", "25 EUR", "$25"),
        ("It costs 25 pounds.", "€25", "25 pounds"),
        ("Kostet 24,50 CHF", "24.50 €", "24,50 CHF"),
        ("It costs £25.", "price: 25\ncurrency: USD", "£25"),
        ("It is CA$25.", "US$25", "CA$25"),
        ("价格为500元", "500 JPY", "500元"),
        ("Keep at 24 °C.", "keep at −24 °C", "24 °C"),
        ("It works at -5°C.", "from 5°C", "-5°C"),
        ("The balance is $40.", "balance: -$40", "$40"),
    ],
)
def test_a_number_with_another_unit_currency_or_sign_is_altered(text, source, value):
    assert new(text, source) == [each.text for each in altered(text, source)] == [value]


@pytest.mark.parametrize(
    ("text", "source", "value"),
    [
        ("It raised $3B.", "raised $3M", "3"),
        ("It has 3 users.", "3M users", "3"),
        ("It raised €3 million.", "€3bn", "3"),
        ("Umsatz: 3 Mrd. Euro", "3 Mio. Euro", "3"),
        ("4万円です", "4000 JPY", "4"),
        ("A three-year guarantee", "guarantee: 2 years", "three"),
        ("A one-year guarantee", "guarantee: 2 years", "one"),
        ("It lasts twelve hours.", "battery: long", "twelve"),
        ("It has a dozen modes.", "8 modes", "a dozen"),
        ("Two dozen came.", "2 came", "Two"),
        ("It holds half a dozen eggs.", "12 eggs", "half a dozen"),
        ("It seats six.", "seats: 4", "six"),
        ("It has three ports.", "4 ports", "three"),
        ("Forty-two people came.", "40 came", "Forty-two"),
        ("Mit fünf Jahren Garantie", "2 Jahre", "fünf"),
        ("Binnen 30 Monaten", "30 Tage", "30"),
        ("Garantie de trois ans", "2 years", "trois"),
        ("Dura once horas", "10 horas", "once"),
        ("On 12.07.2025", "12 August 2025. In July we rest.", "12.07.2025"),
        ("On 12.05.2025", "12 April 2025. It may rain.", "12.05.2025"),
        ("On April 20, 2025", "12 April 2025, 20 seats", "April 20, 2025"),
        ("On 3 May", "2025-05-04 and 2025-06-03", "3 May"),
        ("Since May 2019", "2019-06-01", "May 2019"),
        ("Am 7. März 2025", "2025-07-03", "7. März 2025"),
        ("Le 7 juin 2025", "7 de julio de 2025", "7 juin 2025"),
        ("2025年6月7日", "2025-07-06", "2025年6月7日"),
        ("Until 10 PM", '"Friday": "17:0-21:0"', "10 PM"),
    ],
)
def test_another_scale_number_or_date_is_new(text, source, value):
    assert new(text, source)[-1].strip("$€").startswith(value)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("15 milligrams, 1.5 litres, 60 watts, 5 watt-hours", "15mg 1,5 l 60W 5Wh"),
        ("1500 ml, 24 months, 90 minutes", "1.5 L; 2 years; 1.5 h"),
        ("30 Tage, 2 Jahre, 180 Grad", "30 days, two years, 180 °C"),
        ("2 years and 4 colours", "zwei Jahre, vier Farben"),
        ("A dozen eggs, two dozen cups, a half-dozen lids", "12 eggs, 24 cups, 6 lids"),
        ("24 cups, 36 eggs", "two dozen cups, 3 dozen eggs"),
        ("25 euros, or 30 dollars", "€25 / 30 USD"),
        ("$25 and 4 kg", "price: 25\nweight: 4"),
        ("$3 million, 2,5 Mio. €", "$3M; EUR 2500000"),
        ("3 millions d'euros", "3,000,000 EUR"),
        ("4万円、1億2000万円、3万5000円", "40000 JPY, 120000000 JPY, 35,000 yen"),
        ("50,000원, 5만 원", "50000 KRW"),
        ("A 4K screen with 5G, 5 m long", "4K, 5G, 5m"),
        ("minus 24 degrees, or 24 °C below zero", "-24 °C"),
        ("It is 15% off.", "change: -15%"),
        ("It has 2 lids, from 10 to 20 kg.", "-2 lids\n10 -20 kg"),
        ("60 miles per hour, 80 square metres", "60 mph, 80 m²"),
        ("Open from 5 PM to 9:30 PM, or 5–9:30 p.m.", '"Friday": "17:0-21:30"'),
        ("Open seven days a week, until 12 AM.", '"Monday": "9:0-0:0"'),
        ("De 14h30 à 18 h, bis 18 Uhr", "14:30-18:00"),
        ("One of our three finest, once a day, due soon. Seize it! A thousand thanks.", ""),
        ("Ao longo dos anos", ""),
        ("Rated 3 out of 5, in a Gen 2 set", "3/5 stars, generation 2"),
        ("On 5 March and 7 March 2025", "5–7 March 2025"),
        ("From March 5 to March 7, 2025", "March 5-7, 2025"),
        ("March 5-7, 2025", "2025-03-05 to 2025-03-07"),
        ("On the 5th of March 2025, in March 2025", "year: 2025, month: March, day: 5"),
        ("5 marca 2025, 5 марта 2025, 5 de março de 2025, 5 Mart 2025", "2025-03-05"),
        ("05.03.2025", "5 Mart 2025"),
    ],
)
def test_the_same_value_in_another_spelling_is_given(text, source):
    assert new(text, source) == []


@pytest.mark.parametrize(
    ("sentence", "holds"),
    [
        ("It lasts two years.", True),
        ("It lasts one year.", True),
        ("We sold a dozen.", True),
        ("Dozens of thanks!", False),
        ("Wir öffnen am 3. Mai.", True),
        ("See example.com for more.", True),
        ("Thanks, Anna: it is one of our favourites.", False),
    ],
)
def test_a_sentence_that_holds_a_value_cannot_be_ruled_no_claim(sentence, holds):
    inquiry = Inquiry(Role(), "", (Claim(sentence, None),), complete=False)
    rulings = Rulings(sentences=[Ruling(number=1, verdict="no_claim")])
    assert isinstance(rulings.outcome(inquiry, last_chance=False), Unmet) is holds
