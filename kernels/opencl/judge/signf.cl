doubleN exact(doubleN a)
{
    return a > 0.0 ? (doubleN)1.0 : a < 0.0 ? (doubleN)-1.0 : (doubleN)0.0;
}
